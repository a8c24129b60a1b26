"""Brief reads of another program's SQLite file, which neither write to it nor beside it."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from sessiontail.errors import MisfitError, UnreadableError

Result = TypeVar("Result")

_MAGIC = b"SQLite format 3\0"
_PAUSES = (0.01, 0.05, 0.25)  # seconds; a writer that starts or ends is soon done


def is_database(path: str) -> bool:
    if path.endswith(".jsonl"):  # saves an open for nearly every file
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read(path: str, query: Callable[[sqlite3.Connection], Result]) -> Result:
    """Run `query` in one transaction, and again if a writer got in its way."""
    for pause in _PAUSES:
        try:
            return _attempt(path, query)
        except MisfitError:
            raise
        except UnreadableError:
            time.sleep(pause)
    return _attempt(path, query)


def _attempt(path: str, query: Callable[[sqlite3.Connection], Result]) -> Result:
    real = Path(os.path.realpath(path))
    before = _version(real)
    # To read a closed database in WAL mode, SQLite would create the log and its index.
    locking = _is_open(real) or not _keeps_a_log(real)
    uri = f"{real.as_uri()}?mode=ro&{'readonly_shm' if locking else 'immutable'}=1"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=0.5)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.execute("BEGIN")
            result = query(connection)
    except sqlite3.Error as error:
        if str(error).startswith(("no such table", "no such column")):
            raise MisfitError(f"the database has {error}") from None
        raise UnreadableError(str(error)) from None
    if not locking and _version(real) != before:
        raise UnreadableError("the database kept changing while it was read")
    return result


def _is_open(path: Path) -> bool:
    """Also if its writer crashed."""
    try:
        logged = os.path.getsize(f"{path}-wal")
    except FileNotFoundError:
        return False
    indexed = os.path.exists(f"{path}-shm")
    if logged and not indexed:
        raise UnreadableError("it has a -wal file but no -shm file; open it once with its harness")
    return indexed


def _keeps_a_log(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(20)[18:] == b"\2\2"


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, os.path.exists(f"{path}-wal")
