"""Errors for the user: each says what went wrong, where, and the next step."""

from typing import Literal


class SessiontailError(Exception):
    exit_code = 1


class SettingsError(SessiontailError):
    """The settings or the command line cannot be used as they are."""

    exit_code = 2


class LedgerError(SessiontailError):
    """The state database cannot be opened or written."""


class UnreadableError(Exception):
    """The rest of a session file cannot be read as it is now."""

    kind: Literal["unreadable", "misfit"] = "unreadable"


class MisfitError(UnreadableError):
    """The file is sound, but no longer has the shape that its adapter knows."""

    kind = "misfit"
