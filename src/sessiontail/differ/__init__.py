"""Which messages are new, and whose they are."""
