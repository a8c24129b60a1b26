"""The queue: how much of each document a bank has, and what is on its way."""

import sqlite3
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

Errand = Literal["erase", "redo", "relabel"]
Key = tuple[int, str, str]  # a document, a server and a bank

_PARKED_AFTER = 3
_MOST_WAITING = 1000
_PENDING = (
    "(asked > delivered OR live_since IS NOT NULL OR operation IS NOT NULL OR errand IS NOT NULL)"
)
_LATEST_FIRST = "failures > 0, (SELECT last_at FROM documents WHERE number = document) DESC"
_IN_TURNS = "max(live_since, coalesce(sent_at, 0), retry_at)"
ROW = "document = ? AND server = ? AND bank = ?"
ADD_ROW = "INSERT OR IGNORE INTO deliveries (document, server, bank) VALUES (?, ?, ?)"
AFRESH = "failures = 0, retry_at = 0, reason = NULL"


class Delivery(Struct):
    """A row as it was read. The columns are explained in `migrations`."""

    document: int
    server: str
    bank: str
    delivered: int = 0
    delivered_at: float | None = None
    server_hash: str | None = None
    asked: int = 0
    live_since: float | None = None
    changed_at: float | None = None
    ended: bool = False
    operation: str | None = None
    sent: int = 0
    sent_at: float | None = None
    suspect: bool = False
    failures: int = 0
    retry_at: float = 0
    reason: str | None = None
    errand: Errand | None = None
    errand_number: int = 0
    errand_begun: int = 0

    @property
    def key(self) -> Key:
        return self.document, self.server, self.bank

    @property
    def is_asked(self) -> bool:
        return self.asked > self.delivered or self.errand is not None

    @property
    def lines_in_flight(self) -> int:
        return max(self.sent - self.delivered, 0)

    @property
    def has_begun_errand(self) -> bool:
        return self.errand_begun == self.errand_number

    @property
    def may_have_arrived(self) -> bool:
        return bool(self.delivered_at or self.operation or self.suspect or self.errand == "redo")

    @property
    def is_parked(self) -> bool:
        """It has failed too often to be waited for. It is still tried now and then."""
        return self.failures >= _PARKED_AFTER


class Deliveries:
    """Each method changes only its own columns, since reader and sender share the rows."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def get(self, document: int, server: str, bank: str) -> Delivery:
        key = document, server, bank
        return next(iter(self._where(ROW, key)), Delivery(*key))

    def to(self, server: str) -> list[Delivery]:
        return self._where("server = ?", [server])

    def of(self, document: int) -> list[Delivery]:
        return self._where("document = ?", [document])

    def any(self, server: str) -> bool:
        """Whether anything is queued or in flight."""
        return bool(self._pending(server, None, "true LIMIT 1"))

    def in_flight(self, server: str, only: Collection[int] | None = None) -> list[Delivery]:
        return self._pending(server, only, "operation IS NOT NULL AND errand IS NULL")

    def with_errands(self, server: str, only: Collection[int] | None = None) -> list[Delivery]:
        """The first of them, starting with those that the server is working on."""
        order = "errand_begun != errand_number, failures > 0, errand = 'redo'"
        return self._pending(
            server, only, f"errand IS NOT NULL ORDER BY {order} LIMIT {_MOST_WAITING}"
        )

    def waiting(self, server: str, asked: bool, only: Collection[int] | None) -> list[Delivery]:
        """The first of those that are not in flight.

        A backfill sends the latest sessions first. Live ones take turns, as their queue may never
        be empty.
        """
        order = _LATEST_FIRST if asked else _IN_TURNS
        return self._pending(
            server,
            only,
            f"""operation IS NULL AND errand IS NULL AND (asked > delivered) = {asked}
            ORDER BY {order}, document LIMIT {_MOST_WAITING}""",
        )

    def note_activity(self, document: int, server: str, bank: str, now: float) -> None:
        self._db.execute(
            """INSERT INTO deliveries (document, server, bank, live_since, changed_at)
            VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT DO UPDATE
            SET live_since = coalesce(live_since, ?4), changed_at = ?4, ended = 0""",
            [document, server, bank, now],
        )

    def note_place(self, document: int, server: str, bank: str) -> None:
        self._db.execute(ADD_ROW, [document, server, bank])

    def note_end(self, document: int) -> None:
        query = "UPDATE deliveries SET ended = 1 WHERE document = ? AND live_since IS NOT NULL"
        self._db.execute(query, [document])

    def ask(self, document: int, server: str, bank: str, lines: int) -> None:
        """Queue the first `lines` for this bank, in place of any other, and start afresh."""
        query = "UPDATE deliveries SET asked = 0 WHERE document = ? AND server = ?"
        self._db.execute(query, [document, server])
        self._db.execute(
            f"""INSERT INTO deliveries (document, server, bank, asked) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET asked = ?4, {AFRESH}""",
            [document, server, bank, lines],
        )

    def withdraw(self, delivery: Delivery) -> None:
        self._set(delivery, "asked = 0, live_since = NULL, operation = NULL, failures = 0")

    def doubt(self, delivery: Delivery) -> None:
        self._set(delivery, "delivered = 0, suspect = 1")

    def lose_count(self, document: int, lines: int) -> None:
        """The document was rebuilt to so many lines, and only the server can tell which it has."""
        self._db.execute(
            """UPDATE deliveries SET asked = (asked > delivered) * ?, delivered = 0, sent = 0
            WHERE document = ?""",
            [lines, document],
        )

    def wait_again(self, delivery: Delivery, now: float) -> None:
        self._set(delivery, "live_since = ?", now)

    def start(self, delivery: Delivery, operation: str, lines: int, now: float) -> None:
        self._set(delivery, "operation = ?, sent = ?, sent_at = ?", operation, lines, now)

    def finish(self, delivery: Delivery, lines: int, server_hash: str | None, now: float) -> None:
        self._set(
            delivery,
            f"""delivered = ?1, server_hash = ?2, delivered_at = ?3, operation = NULL, suspect = 0,
            {AFRESH},
            live_since = CASE
                WHEN ?1 < (SELECT line_count FROM documents WHERE number = document)
                THEN live_since END""",
            *(lines, server_hash, now),
        )

    def fail(self, delivery: Delivery, reason: str, retry_at: float, *, park: bool) -> None:
        self._set(
            delivery,
            """failures = max(failures + 1, ?), suspect = suspect OR operation IS NOT NULL,
            operation = NULL, reason = ?, retry_at = ?""",
            *(_PARKED_AFTER if park else 0, reason, retry_at),
        )

    def _set(self, delivery: Delivery, changes: str, *values: object) -> None:
        self._db.execute(f"UPDATE deliveries SET {changes} WHERE {ROW}", [*values, *delivery.key])

    def _pending(self, server: str, only: Collection[int] | None, rest: str) -> list[Delivery]:
        among = "" if only is None else f"document IN ({', '.join(map(str, only))}) AND"
        return self._where(f"{among} server = ? AND {_PENDING} AND {rest}", [server])

    def _where(self, condition: str, values: Sequence[object]) -> list[Delivery]:
        query = f"SELECT {', '.join(Delivery.__struct_fields__)} FROM deliveries WHERE {condition}"
        return [Delivery(*row) for row in self._db.execute(query, values)]
