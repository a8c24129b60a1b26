"""Takes documents from the archive to the server, once."""
