"""The dialogue of `setup`."""
