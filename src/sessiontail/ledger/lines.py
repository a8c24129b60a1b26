"""The archive: what was kept of each message."""

import sqlite3
from collections.abc import Iterable, Mapping

from sessiontail.ledger.database import as_json
from sessiontail.model import Line

_OF_DOCUMENT = "id BETWEEN ?1 << 32 AND (?1 << 32) + 0xFFFFFFFF"
_IS_ASCII = "length(content) = length(CAST(content AS BLOB))"  # which spares a call into Python


class Lines:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, lines: Mapping[int, Iterable[Line]]) -> None:
        """By document. One statement indexes them all, since each would write a segment."""
        query = f"SELECT coalesce(max(id), ?1 << 32) + 1 FROM lines WHERE {_OF_DOCUMENT}"
        firsts = {n: self._db.execute(query, [n]).fetchone()[0] for n in sorted(lines)}
        self._db.executemany(
            "INSERT INTO lines VALUES (?1, ?1 >> 32, ?2, ?3, ?4, ?5, nullif(?6, ''))",
            (  # None is slow to bind
                (id, line.role, line.content, line.timestamp, line.key, line.ancestor or "")
                for document, first in firsts.items()
                for id, line in enumerate(lines[document], first)
            ),
        )
        self._db.execute(
            f"""INSERT INTO search (rowid, words)
            SELECT lines.id, iif({_IS_ASCII}, content, spaced(content))
            FROM json_each(?) CROSS JOIN lines ON lines.id BETWEEN value AND value | 0xFFFFFFFF""",
            [as_json([*firsts.values()])],
        )

    def remove(self, document: int) -> None:
        self._db.execute(f"DELETE FROM lines WHERE {_OF_DOCUMENT}", [document])

    def of(self, document: int) -> list[Line]:
        rows = self._db.execute(
            f"""SELECT role, content, timestamp, key, ancestor FROM lines
            WHERE {_OF_DOCUMENT} ORDER BY id""",
            [document],
        )
        return [Line(*row) for row in rows]

    def adopters(self, ancestors: Iterable[str]) -> list[int]:
        """The documents with lines that were copied from one of these."""
        query = """SELECT DISTINCT document FROM lines
            WHERE ancestor IN (SELECT value FROM json_each(?))"""
        rows = self._db.execute(query, [as_json([*ancestors])])
        return [document for (document,) in rows]

    def opening(self, document: int) -> str | None:
        """The first prompt that the document did not take over from an ancestor."""
        row = self._db.execute(
            f"""SELECT content FROM lines
            WHERE {_OF_DOCUMENT} AND role IN ('user', 'delegator') AND ancestor IS NULL
            ORDER BY id LIMIT 1""",
            [document],
        ).fetchone()
        return row[0] if row else None
