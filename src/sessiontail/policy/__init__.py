"""What is kept of a message, and which bank it is for."""
