"""What the user configured, and where things are kept."""
