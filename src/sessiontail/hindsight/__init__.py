"""The Hindsight server's API."""
