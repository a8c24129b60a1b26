"""Which session files there are, and which have changed."""
