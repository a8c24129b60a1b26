"""One module for each command: it parses, calls a driver and prints."""
