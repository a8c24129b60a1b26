"""Errors for the user: each says what went wrong, where, and the next step."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

BUG = "a bug in sessiontail"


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


def cause_of(error: Exception) -> str:
    """Why a file was not read. What a bug says may quote the file, so only its place is told."""
    if isinstance(error, OSError | UnreadableError):
        return getattr(error, "strerror", None) or str(error)
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{os.path.basename(frame.f_code.co_filename)}:{line}"
    return f"{BUG} ({type(error).__name__} at {place}); please report it"


@contextmanager
def bugs_as_unreadable() -> Iterator[None]:
    """Around the work on one file, so that it stops no other."""
    try:
        yield
    except (OSError, UnreadableError):
        raise
    except Exception as error:
        raise UnreadableError(cause_of(error)) from error
