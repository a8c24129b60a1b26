"""Errors for the user: each says what went wrong, where, and the next step."""


class SessiontailError(Exception):
    exit_code = 1


class SettingsError(SessiontailError):
    """The settings or the command line cannot be used as they are."""

    exit_code = 2


class LedgerError(SessiontailError):
    """The state database cannot be opened or written."""
