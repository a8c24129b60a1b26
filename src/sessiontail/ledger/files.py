"""Session files: how far each was read, and what could not be read."""

import os
import sqlite3
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from sessiontail.model import Problem


class FileRow(Struct):
    old_until: int = 0
    stamp: str | None = None
    harness: str | None = None
    reader: str | None = None
    harness_version: str | None = None
    born: str | None = None
    checkpoint: bytes | None = None
    state: bytes | None = None
    barren: int = 0


class Reported(NamedTuple):
    path: str
    harness: str | None
    harness_version: str | None
    problem: Problem


_COLUMNS = ", ".join(FileRow.__struct_fields__)
# `old_until` is left alone: `watch` may have set it while another process was reading.
_SAVE = f"""INSERT INTO files (path, {_COLUMNS}) VALUES (?{", ?" * len(FileRow.__struct_fields__)})
    ON CONFLICT (path) DO UPDATE
    SET {", ".join(f"{name} = excluded.{name}" for name in FileRow.__struct_fields__[1:])}
    RETURNING id"""


class Files:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def get(self, path: str) -> FileRow:
        query = f"SELECT {_COLUMNS} FROM files WHERE path = ?"
        return FileRow(*self._db.execute(query, [os.fsencode(path)]).fetchone() or ())

    def save(self, path: str, row: FileRow) -> int:
        return int(self._db.execute(_SAVE, [os.fsencode(path), *astuple(row)]).fetchall()[0][0])

    def stamps(self, paths: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The stamp and the reader of each of these files that was read to its end."""
        names = {os.fsencode(path): path for path in paths}
        query = f"""SELECT path, stamp, reader FROM files
            WHERE stamp IS NOT NULL AND path IN ({", ".join("?" * len(names))})"""
        return {names[name]: (stamp, by) for name, stamp, by in self._db.execute(query, [*names])}

    def link(self, file: int, documents: Iterable[int]) -> None:
        rows = ((document, file) for document in documents)
        self._db.executemany("INSERT OR IGNORE INTO document_files VALUES (?, ?)", rows)

    def paths_of(self, document: int) -> list[str]:
        query = "SELECT path FROM files JOIN document_files ON file = id WHERE document = ?"
        return [os.fsdecode(path) for (path,) in self._db.execute(query, [document])]

    def rewind(self, document: int) -> None:
        """Have the document's files read again from the top."""
        self._db.execute(
            """UPDATE files SET stamp = NULL, checkpoint = NULL, state = NULL
            WHERE id IN (SELECT file FROM document_files WHERE document = ?)""",
            [document],
        )

    def report(self, file: int, after_line: int, problems: Iterable[Problem]) -> None:
        """Replace what was known of the lines that have just been read."""
        self._db.execute(
            "DELETE FROM problems WHERE file = ? AND (line = 0 OR line > ?)", [file, after_line]
        )
        rows = ((file, *problem) for problem in problems)
        self._db.executemany("INSERT OR REPLACE INTO problems VALUES (?, ?, ?, ?)", rows)

    def problems(self, named: Container[str] = ()) -> list[Reported]:
        """Harnesses keep other JSON files beside their sessions: those count only if `named`."""
        rows = self._db.execute(
            """SELECT path, harness, harness_version, line, kind, detail
            FROM problems JOIN files ON file = id ORDER BY path, line"""
        )
        found = (Reported(os.fsdecode(row[0]), row[1], row[2], Problem(*row[3:])) for row in rows)
        return [
            each
            for each in found
            if each.path in named or each.problem.kind != "unknown" or each.path[-5:] != ".json"
        ]

    def passed_over(self) -> set[str]:
        """Those that no adapter took."""
        rows = self._db.execute("SELECT path FROM files WHERE harness IS NULL")
        return {os.fsdecode(path) for (path,) in rows}

    def has_drifted(self, harness: str | None, version: str | None) -> bool:
        query = """SELECT 1 FROM problems JOIN files ON file = id
            WHERE kind IN ('misfit', 'barren') AND harness = ? AND harness_version IS ?"""
        return self._db.execute(query, [harness, version]).fetchone() is not None

    def watched(self) -> dict[str, float]:
        """Each root that `watch` has met, and when."""
        rows = self._db.execute("SELECT path, since FROM watched")
        return {os.fsdecode(path): since for path, since in rows}

    def start_watching(self, root: str, since: float) -> None:
        self._db.execute("INSERT OR IGNORE INTO watched VALUES (?, ?)", [os.fsencode(root), since])

    def set_old_until(self, ends: Iterable[tuple[str, int]]) -> None:
        self._db.executemany(
            """INSERT INTO files (path, old_until) VALUES (?, ?)
            ON CONFLICT (path) DO UPDATE SET old_until = excluded.old_until""",
            ((os.fsencode(path), end) for path, end in ends),
        )
