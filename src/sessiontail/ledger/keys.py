"""Who owns each message."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import msgspec

_MOST_RECENT_KEYS = 200_000


class Claim(msgspec.Struct, frozen=True, gc=False):
    document: int
    archived: bool


class Keys:
    """Keys go to SQLite as JSON arrays, which costs far less than a statement for each.

    In a large table each new key would cost a page of its own, so they gather in a small one first.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def claims(self, keys: Iterable[int]) -> dict[int, Claim]:
        rows = self._db.execute(
            """SELECT value, document, archived FROM json_each(?1) JOIN keys ON keys.key = value
            UNION ALL SELECT value, document, archived
            FROM json_each(?1) JOIN recent_keys ON recent_keys.key = value""",
            [_as_json(sorted(keys))],
        )
        return {key: Claim(document, archived) for key, document, archived in rows}

    def owned_by(self, documents: Iterable[int]) -> dict[int, list[int]]:
        owned: dict[int, list[int]] = {document: [] for document in documents}
        query = """SELECT document, key FROM (
                SELECT * FROM keys WHERE key NOT IN (SELECT key FROM recent_keys)
                UNION ALL SELECT * FROM recent_keys
            ) WHERE document IN (SELECT value FROM json_each(?))"""
        for document, key in self._db.execute(query, [_as_json(owned)]):
            owned[document].append(key)
        return owned

    def save(self, claims: Mapping[int, Claim]) -> None:
        runs = [
            (claim.document, int(claim.archived), _as_json(keys))
            for claim, keys in groupby(claims, key=claims.__getitem__)
        ]
        self._put("recent_keys SELECT value, ?, ? FROM json_each(?)", runs, len(claims))
        (recent,) = self._db.execute("SELECT count(*) FROM recent_keys").fetchone()
        if recent > _MOST_RECENT_KEYS:
            self._put("keys SELECT * FROM recent_keys", [()], recent)
            self._db.execute("DELETE FROM recent_keys")

    def _put(self, into: str, values: Sequence[tuple[object, ...]], rows: int) -> None:
        """A REPLACE first copies each page to a journal, and seldom has a row to replace."""
        if self._db.executemany(f"INSERT OR IGNORE INTO {into}", values).rowcount < rows:
            self._db.executemany(f"REPLACE INTO {into}", values)


def _as_json(numbers: Iterable[int]) -> str:
    return msgspec.json.encode(list(numbers)).decode()
