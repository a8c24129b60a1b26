"""What a document needs on the server other than new lines.

An errand is a state of its delivery, and nothing else is sent there until it is done.
"""

import sqlite3
from collections.abc import Iterable

import msgspec

from sessiontail.ledger.deliveries import ADD_ROW, AFRESH, ROW, Delivery, Errand, Key


class Redo(msgspec.Struct):
    """What a `redo` has to remember, once the archive's old lines or the server's are gone."""

    ours: set[str] = set()  # see `flusher.foreign.signs`
    foreign: list[str] = []


class Errands:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def erase(self, key: Key) -> None:
        self._request(key, "erase", "asked = 0, delivered = 0, live_since = NULL")

    def redo(self, key: Key, signs: Iterable[str]) -> None:
        self._request(key, "redo", "delivered = 0")
        known = self.recall(key[0])
        self.remember(key[0], Redo({*known.ours, *signs}, known.foreign))

    def relabel(self, key: Key) -> None:
        """The other errands see to the labels themselves."""
        query = f"SELECT 1 FROM deliveries WHERE {ROW} AND errand != 'relabel'"
        if not self._db.execute(query, key).fetchone():
            self._request(key, "relabel")

    def begin(self, delivery: Delivery, lines: int) -> None:
        query = f"UPDATE deliveries SET errand_begun = ?, sent = ? WHERE {ROW}"
        self._db.execute(query, [delivery.errand_number, lines, *delivery.key])

    def begin_again(self, delivery: Delivery) -> None:
        self._db.execute(f"UPDATE deliveries SET errand_begun = 0 WHERE {ROW}", delivery.key)

    def finish(self, delivery: Delivery) -> bool:
        """False if another errand was requested meanwhile, which then stays."""
        query = f"UPDATE deliveries SET errand = NULL, {AFRESH} WHERE {ROW} AND errand_number = ?"
        return bool(self._db.execute(query, [*delivery.key, delivery.errand_number]).rowcount)

    def note_erased(self, delivery: Delivery) -> None:
        self._db.execute(
            f"""UPDATE deliveries SET delivered = 0, delivered_at = NULL, server_hash = NULL,
            operation = NULL, suspect = 0 WHERE {ROW}""",
            delivery.key,
        )

    def recall(self, document: int) -> Redo:
        row = self._db.execute("SELECT notes FROM redos WHERE document = ?", [document]).fetchone()
        return msgspec.json.decode(row[0], type=Redo) if row else Redo()

    def remember(self, document: int, redo: Redo) -> None:
        query = "INSERT OR REPLACE INTO redos VALUES (?, ?)"
        self._db.execute(query, [document, msgspec.json.encode(redo)])

    def discard(self, document: int) -> None:
        self._db.execute("DELETE FROM redos WHERE document = ?", [document])

    def _request(self, key: Key, errand: Errand, *changes: str) -> None:
        self._db.execute(ADD_ROW, key)
        every = ", ".join(["errand = ?, errand_number = errand_number + 1", AFRESH, *changes])
        self._db.execute(f"UPDATE deliveries SET {every} WHERE {ROW}", [errand, *key])
