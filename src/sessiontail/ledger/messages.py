"""Who owns each message, and the archive of what was kept."""

import sqlite3
from collections.abc import Iterable, Mapping

import msgspec

from sessiontail.model import Line

_OF_DOCUMENT = "id BETWEEN ?1 << 32 AND (?1 << 32) + 0xFFFFFFFF"
_MOST_RECENT_KEYS = 100_000


class Claim(msgspec.Struct, frozen=True, gc=False):
    document: int
    archived: bool


class Keys:
    """Keys go to SQLite as one sorted JSON text, which takes one pass over a table.

    In a large table each new key would cost a page of its own, so they gather in a small one first.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def claims(self, keys: Iterable[int]) -> dict[int, Claim]:
        rows = self._db.execute(
            """SELECT value, document, archived FROM json_each(?1) JOIN keys ON keys.key = value
            UNION ALL SELECT value, document, archived
            FROM json_each(?1) JOIN recent_keys ON recent_keys.key = value""",
            [msgspec.json.encode(sorted(keys)).decode()],
        )
        return {key: Claim(document, archived) for key, document, archived in rows}

    def owned_by(self, documents: Iterable[int]) -> dict[int, list[int]]:
        owned: dict[int, list[int]] = {document: [] for document in documents}
        query = """SELECT document, key FROM (
                SELECT * FROM keys WHERE key NOT IN (SELECT key FROM recent_keys)
                UNION ALL SELECT * FROM recent_keys
            ) WHERE document IN (SELECT value FROM json_each(?))"""
        for document, key in self._db.execute(query, [msgspec.json.encode([*owned]).decode()]):
            owned[document].append(key)
        return owned

    def save(self, claims: Mapping[int, Claim]) -> None:
        owners = {key: c.document if c.archived else -c.document for key, c in claims.items()}
        self._db.execute(
            "REPLACE INTO recent_keys SELECT key, abs(value), value > 0 FROM json_each(?)",
            [msgspec.json.encode({key: owners[key] for key in sorted(owners)}).decode()],
        )
        if self._db.execute("SELECT count(*) FROM recent_keys").fetchone()[0] > _MOST_RECENT_KEYS:
            self._db.execute("REPLACE INTO keys SELECT * FROM recent_keys")
            self._db.execute("DELETE FROM recent_keys")


class Lines:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, lines: Mapping[int, Iterable[Line]]) -> None:
        """By document. One statement indexes them all, since each would write a segment."""
        query = f"SELECT coalesce(max(id), ?1 << 32) + 1 FROM lines WHERE {_OF_DOCUMENT}"
        firsts = {n: self._db.execute(query, [n]).fetchone()[0] for n in sorted(lines)}
        self._db.executemany(
            "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (id, document, *msgspec.structs.astuple(line))
                for document, first in firsts.items()
                for id, line in enumerate(lines[document], first)
            ),
        )
        self._db.execute(
            """INSERT INTO search (rowid, words) SELECT lines.id, spaced(content)
            FROM json_each(?) CROSS JOIN lines ON lines.id BETWEEN value AND value | 0xFFFFFFFF""",
            [msgspec.json.encode(list(firsts.values())).decode()],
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
        rows = self._db.execute(query, [msgspec.json.encode([*ancestors]).decode()])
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
