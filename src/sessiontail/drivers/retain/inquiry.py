"""What the server can tell of a backlog before anything is sent."""

import functools
import time

from sessiontail.flusher.predecessors import retained_by_peers
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RejectedError, ServerError
from sessiontail.ledger import Ledger
from sessiontail.model import Document, Line
from sessiontail.policy import jsonl


class Inquiry:
    """Once the server fails to answer, it is not asked again."""

    def __init__(self, ledger: Ledger, client: Client | None) -> None:
        self._ledger, self._client = ledger, client
        self.chunk_size = functools.cache(self._chunk_size)

    def _chunk_size(self, bank: str) -> int:
        try:
            return (self._client and self._client.chunk_size(bank)) or jsonl.CHUNK_SIZE
        except ServerError:
            self._client = None
            return jsonl.CHUNK_SIZE

    def retained_by_peers(self, document: Document, bank: str, lines: dict[int, Line]) -> set[int]:
        """If that is all of it, the session is noted as retained."""
        self.chunk_size(bank)  # first, since it gives up on a silent server soonest
        if not (client := self._client):
            return set()
        try:
            theirs = retained_by_peers(self._ledger, client, bank, document, lines)
        except RejectedError:
            return set()
        except ServerError:  # the estimate may then be too high; sending looks again
            self._client = None
            return set()
        if theirs and len(theirs) == len(lines):
            deliveries = self._ledger.deliveries
            with self._ledger.transaction():
                delivery = deliveries.get(document.number, client.url, bank)
                if not delivery.operation:
                    deliveries.ask(*delivery.key, document.line_count)
                    deliveries.finish(
                        delivery, document.line_count, delivery.server_hash, time.time()
                    )
        return theirs
