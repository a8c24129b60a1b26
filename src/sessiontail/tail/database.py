"""The tail of a table: the rows that were added, and those that have become final.

SQLite numbers a new row one above the highest, so it reuses the numbers of rows that were deleted
from the end. Reading therefore goes on after the latest row that still has its number and its id.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from sessiontail.model import Rows
from sessiontail.tail import sqlite
from sessiontail.tail.base import LONGEST_RECORD, Tail

_BATCH_ROWS = 500
_BATCH_BYTES = 2 * 1024 * 1024
_MOST_AWAITED = 256  # a crash leaves rows that never become final


class _Row(NamedTuple):
    number: int
    id: str
    changed: int
    final: bool
    record: bytes


class _Mark(msgspec.Struct, array_like=True, gc=False):
    count: int  # of the rows read so far
    number: int
    id: str


class _Checkpoint(msgspec.Struct):
    marks: list[_Mark] = []
    awaited: list[str] = []


class DatabaseTail(Tail):
    """Its `position` is when the latest row changed, and its `line` is that row's number.

    Without `rows` its one record is the schema, as {"tables": {name: [column, ...]}}.
    """

    def __init__(self, path: str, checkpoint: bytes | None, rows: Rows | None = None) -> None:
        self.path, self._rows, self.resumed = path, rows, checkpoint is not None
        saved = msgspec.msgpack.decode(checkpoint, type=_Checkpoint) if checkpoint else None
        self._marks, self._awaited = (saved.marks, saved.awaited) if saved else ([], [])
        self.line = self._marks[-1].number if self._marks else 0

    def unread(self, size: int) -> int:
        return 0

    def records(self) -> Iterator[bytes | None]:
        if not (rows := self._rows):
            yield sqlite.read(self.path, _schema)
            return
        more = True
        while more:  # no transaction is open while the caller works
            kept, batch, more = sqlite.read(self.path, lambda db: self._next(db, rows))
            self._marks = _thinned(self._marks[:kept])
            for row in batch:
                self._note(row)
                yield row.record if len(row.record) <= LONGEST_RECORD else None

    def checkpoint(self) -> bytes:
        return msgspec.msgpack.encode(_Checkpoint(_thinned(self._marks), self._awaited))

    def _next(self, db: sqlite3.Connection, rows: Rows) -> tuple[int, list[_Row], bool]:
        """How many marks still hold, the next rows, and whether there may be more."""
        kept = len(self._marks)
        while kept and not _holds(db, rows, self._marks[kept - 1]):
            kept -= 1
        after = self._marks[kept - 1].number if kept else 0
        columns = "number, id, changed, final, CAST(coalesce(record, '') AS BLOB)"
        select = f"SELECT {columns} FROM ({rows.query})"
        awaited = f"id IN ({', '.join('?' * len(self._awaited))}) AND +number <= ? AND final"
        batch, size = [], 0
        for condition, values in ((awaited, [*self._awaited, after]), ("number > ?", [after])):
            for found in db.execute(f"{select} WHERE {condition} ORDER BY number", values):
                batch.append(row := _Row(*found))
                size += len(row.record)
                if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                    return kept, batch, True
        return kept, batch, False

    def _note(self, row: _Row) -> None:
        self.position, self.line = row.changed, row.number
        last = self._marks[-1] if self._marks else _Mark(0, 0, "")
        if row.number > last.number:
            self._marks.append(_Mark(last.count + 1, row.number, row.id))
        if row.id in self._awaited:
            self._awaited.remove(row.id)
        if not row.final:
            self._awaited = [*self._awaited, row.id][-_MOST_AWAITED:]


def last_change(path: str, rows: Rows) -> int:
    """The position beyond which lies what is written from now on."""
    latest = f"SELECT changed FROM ({rows.query}) ORDER BY number DESC LIMIT {_BATCH_ROWS}"
    query = f"SELECT coalesce(max(changed), 0) FROM ({latest})"
    return int(sqlite.read(path, lambda db: db.execute(query).fetchone()[0]))


def _holds(db: sqlite3.Connection, rows: Rows, mark: _Mark) -> bool:
    query = f"SELECT 1 FROM ({rows.query}) WHERE number = ? AND id = ?"
    return db.execute(query, [mark.number, mark.id]).fetchone() is not None


def _thinned(marks: list[_Mark]) -> list[_Mark]:
    """Ever fewer towards the start: losing the last n rows costs a few times n rows read again."""
    return [m for m in marks if marks[-1].count - m.count <= 2 * (m.count & -m.count)]


def _schema(db: sqlite3.Connection) -> bytes:
    tables: dict[str, list[str]] = {}
    for table, column in db.execute(
        """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND t.rootpage"""
    ):
        tables.setdefault(table, []).append(column)
    return msgspec.json.encode({"tables": tables})
