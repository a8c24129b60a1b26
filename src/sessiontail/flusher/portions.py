"""How many of a document's new lines go in its next request."""

from collections.abc import Callable
from itertools import accumulate

import structlog

from sessiontail.flusher.schedule import Due
from sessiontail.hindsight.client import Client
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.policy import jsonl
from sessiontail.settings.schema import Flush

log = structlog.get_logger()

# The server cuts a text into slices of 10,000 tokens, by its own count.
_LARGEST_APPEND = 6000  # tokens; the slices of an append can fail apart
_NEVER_SLICED = 2500  # even if the server takes each byte for a token


class UnaffordableError(Exception):
    def __init__(self) -> None:
        super().__init__(
            "it has to be sent again, and is larger than flush.maxTokensPerDay; run backfill"
        )


class Portioner:
    def __init__(
        self, ledger: Ledger, flush: Flush, client: Client, clock: Callable[[], float]
    ) -> None:
        self._ledger, self._flush, self._client, self._clock = ledger, flush, client, clock

    def cut(
        self,
        delivery: Delivery,
        due: Due,
        kept: list[str],
        new: list[str],
        again: list[str],
        *,
        append: bool,
    ) -> list[str] | None:
        """None if nothing should go now. `again` are those of `kept` that are paid for anew."""
        if new and due is Due.WHOLE_CHUNKS:
            new = new[: max(self._chunk_starts(delivery, kept + new)[-1] - len(kept), 0)]
            with self._ledger.transaction():
                self._ledger.deliveries.wait_again(delivery, self._clock())
            if not new:
                return None
        if append:
            new = _within(new, _LARGEST_APPEND)
        elif kept and new and jsonl.tokens(kept + new) > _NEVER_SLICED:
            # If a replace only adds lines and yet changes every chunk, the server skips its first
            # slice and reports success. So the first chunk is filled up on its own.
            first_end = [*self._chunk_starts(delivery, kept + new), 0][1]
            new = new[: first_end - len(kept)] if first_end > len(kept) else new
        return new if delivery.is_asked else self._affordable(new, jsonl.tokens(again))

    def _affordable(self, new: list[str], overhead: int) -> list[str] | None:
        now, limit = self._clock(), self._flush.max_tokens_per_day
        if overhead and overhead + jsonl.tokens(new[:1]) > limit:
            raise UnaffordableError
        room = limit - self._ledger.spending.on(now).live_tokens - overhead
        if jsonl.tokens(new[:1]) <= room:
            return _within(new, room)
        log.warning("flush.maxTokensPerDay is reached; the rest waits for tomorrow")
        with self._ledger.transaction():
            self._ledger.spending.stop(now, limit)
        return None

    def _chunk_starts(self, delivery: Delivery, lines: list[str]) -> list[int]:
        return jsonl.chunk_starts(lines, self._client.chunk_size(delivery.bank) or jsonl.CHUNK_SIZE)


def _within(lines: list[str], tokens: int) -> list[str]:
    """The first that fit, and at least one."""
    totals = accumulate(jsonl.tokens([line]) for line in lines)
    return lines[: max(sum(total <= tokens for total in totals), 1)]
