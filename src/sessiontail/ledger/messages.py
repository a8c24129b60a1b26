"""Who owns each message, and the archive of what was kept."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from sessiontail.model import Line


class Claim(NamedTuple):
    document: int
    archived: bool


class Keys:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def claims(self, keys: list[int]) -> dict[int, Claim]:
        rows = self._db.execute(
            "SELECT keys.key, document, archived FROM json_each(?) JOIN keys ON keys.key = value",
            [_array(keys)],
        )
        return {key: Claim(document, archived) for key, document, archived in rows}

    def owned_by(self, documents: Iterable[int]) -> dict[int, list[int]]:
        owned: dict[int, list[int]] = {document: [] for document in documents}
        query = "SELECT document, key FROM keys WHERE document IN (SELECT value FROM json_each(?))"
        for document, key in self._db.execute(query, [msgspec.json.encode([*owned]).decode()]):
            owned[document].append(key)
        return owned

    def save(self, claims: Mapping[int, Claim]) -> None:
        keys: defaultdict[Claim, list[int]] = defaultdict(list)
        for key, claim in claims.items():
            keys[claim].append(key)
        self._db.executemany(
            "INSERT OR REPLACE INTO keys SELECT value, ?, ? FROM json_each(?)",
            [(*claim, _array(each)) for claim, each in keys.items()],
        )


class Lines:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, document: int, lines: Iterable[Line]) -> None:
        query = "SELECT coalesce(max(id), ?1 << 32) FROM lines WHERE document = ?1"
        (newest,) = self._db.execute(query, [document]).fetchone()
        self._db.executemany(
            "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (id, document, *msgspec.structs.astuple(line))
                for id, line in enumerate(lines, newest + 1)
            ],
        )
        self._db.execute(
            """INSERT INTO search (rowid, words)
            SELECT id, spaced(content) FROM lines WHERE document = ? AND id > ? ORDER BY id""",
            [document, newest],
        )

    def remove(self, document: int) -> None:
        self._db.execute("DELETE FROM lines WHERE document = ?", [document])

    def of(self, document: int) -> list[Line]:
        rows = self._db.execute(
            """SELECT role, content, timestamp, key, ancestor FROM lines
            WHERE document = ? ORDER BY id""",
            [document],
        )
        return [Line(*row) for row in rows]

    def opening(self, document: int) -> str | None:
        """The first prompt that the document did not take over from an ancestor."""
        row = self._db.execute(
            """SELECT content FROM lines
            WHERE document = ? AND role IN ('user', 'delegator') AND ancestor IS NULL
            ORDER BY id LIMIT 1""",
            [document],
        ).fetchone()
        return row[0] if row else None


def _array(keys: list[int]) -> str:
    """For `json_each`: one statement is several times cheaper than one for each key."""
    return msgspec.json.encode(sorted(keys)).decode()
