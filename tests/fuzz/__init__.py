"""Fuzzes the way from a session file to a retain item. `docs/reliability.md` has the method."""
