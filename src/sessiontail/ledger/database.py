"""The connection, its transactions and its failures."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from sessiontail.errors import LedgerError
from sessiontail.ledger.migrations import MIGRATIONS
from sessiontail.ledger.words import spaced

FILE_NAME = "ledger.sqlite3"
_APPLICATION_ID = int.from_bytes(b"stal")
_PATIENCE_SECONDS = 120
_TEMPORARY = ""  # SQLite's name for a private database, which spills to an unlinked file


def connect(path: Path | None) -> sqlite3.Connection:
    if path:
        _create_privately(path)
    connection = _open(path or _TEMPORARY)
    try:
        _prepare(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def copy(path: Path) -> sqlite3.Connection:
    connection = _open(_TEMPORARY)
    if path.exists():
        with closing(_open(path)) as original:
            original.backup(connection)
    _prepare(connection, path)
    return connection


def check(path: Path) -> None:
    """Reads all of an existing file, and neither upgrades nor repairs it."""
    with explained(path), closing(_open(path)) as connection:
        _version(connection, path)
        (verdict,) = _patiently(connection, "PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise _damaged(path, verdict.splitlines()[-1])


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    _patiently(connection, "BEGIN IMMEDIATE")
    with connection:
        try:
            yield
        except sqlite3.OperationalError as error:
            # `spaced` cannot fail, but a signal may arrive in it, and SQLite hides what was raised.
            if str(error) == "user-defined function raised exception":
                raise KeyboardInterrupt from None
            raise


def as_json(value: object) -> str:
    """For `json_each`, by which one statement takes any number of values."""
    return msgspec.json.encode(value).decode()


def is_failure(error: Exception) -> bool:
    """Whether the ledger itself failed, whatever was to be written."""
    return hasattr(error, "sqlite_errorcode")


def scrub(connection: sqlite3.Connection) -> None:
    """Deleted text lingers in the search index, in the spare room of pages, and in the log."""
    with transaction(connection):
        connection.execute("INSERT INTO search (search) VALUES ('optimize')")
    _patiently(connection, "VACUUM")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _patiently(connection, "PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise LedgerError(
                "Another program is reading the ledger, so deleted text is still in its log."
                " Close that program, and run this again."
            )
        time.sleep(0.02)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise _damaged(path, str(error)) from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            step = "Free some space on its disk and run this again; nothing was lost."
        elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            step = "Check that you may write there, or set SESSIONTAIL_STATE_DIR."
        elif code == sqlite3.SQLITE_BUSY:
            step = "Close the program that holds it, and run this again."
        else:
            raise
        raise LedgerError(f"{path}: {error}. {step}") from None


def _create_privately(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only a new file: closing any handle on an open database would drop this process's locks.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise LedgerError(
            f"{path}: {error.strerror}. Make room or allow it, or set SESSIONTAIL_STATE_DIR."
        ) from None


def _open(path: Path | str) -> sqlite3.Connection:
    # A signal cannot interrupt SQLite's own wait, so that is short and `_patiently` repeats it.
    connection = sqlite3.connect(path, timeout=3, isolation_level=None)
    connection.create_function("spaced", 1, spaced, deterministic=True)
    return connection


def _prepare(connection: sqlite3.Connection, path: Path | None) -> None:
    current = _version(connection, path) == len(MIGRATIONS)
    _patiently(connection, "PRAGMA journal_mode = WAL")
    # Under NORMAL, a power cut could undo the record of a delivery that the server has taken.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    if current:
        return
    with transaction(connection):
        for migration in MIGRATIONS[_version(connection, path) :]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(connection: sqlite3.Connection, path: Path | None) -> int:
    version, application, tables = _patiently(
        connection,
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id",
    ).fetchone()
    if version > len(MIGRATIONS):
        raise LedgerError(
            f"{path}: was written by a newer sessiontail (format {version}; this one reads up to"
            f" {len(MIGRATIONS)}). Upgrade sessiontail. The file was not changed."
        )
    if tables and (application != _APPLICATION_ID or version < 1):
        raise _damaged(path, "it is not a sessiontail ledger")
    return int(version)


def _patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _damaged(path: Path | None, cause: str) -> LedgerError:
    return LedgerError(
        f"{path}: is damaged ({cause}), and was left as it is. Restore it from a backup, or move"
        " it away and run `sessiontail backfill`: what the server has is not sent twice."
    )
