"""Whole records from a session file, from where reading last stopped."""
