"""Sends what the user asked for, and waits until the server has processed it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import structlog

from sessiontail.drivers.progress import Advance
from sessiontail.flusher.flusher import IN_FLIGHT, Flusher, connect
from sessiontail.hindsight.errors import RefusedError, UnavailableError
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Document
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile, reload_profile

log = structlog.get_logger()

_PATIENCE = 15  # seconds without an answer, after which the rest is left in the queue
_THROTTLED_PATIENCE = 600
_TICK = 0.05
_WINDOW = 64

_Wanted = dict[tuple[int, str], Document]  # by number and bank


@dataclass
class Outcome:
    retained: int = 0
    processing: int = 0  # the server has them, and was not waited for
    queued: int = 0
    parked: dict[str, str] = field(default_factory=dict)  # the reason, by document id
    trouble: str | None = None  # with the server as a whole

    @property
    def is_complete(self) -> bool:
        return not self.queued and not self.parked


def deliver(
    ledger: Ledger,
    profile: Profile,
    documents: Sequence[Document],
    advance: Advance,
    *,
    wait: bool = True,
) -> Outcome:
    def ask(profile: Profile, _: Flusher) -> _Wanted:
        router = Router(profile, ledger.documents.find)
        routed = ((document, router.route(document).destination) for document in documents)
        wanted = {(document.number, bank): document for document, bank in routed if bank}
        with ledger.transaction():
            for (number, bank), document in wanted.items():
                ledger.deliveries.ask(number, profile.server or "", bank, document.line_count)
        return wanted

    return _follow(ledger, profile, ask, advance, wait)


def await_errands(
    ledger: Ledger, profile: Profile, documents: Sequence[Document], advance: Advance
) -> str | None:
    """Until these documents' errands are done or parked. Returns any trouble with the server."""
    by_number = {document.number: document for document in documents}

    def errands(profile: Profile, flusher: Flusher) -> _Wanted:
        rows = (row for row in ledger.deliveries.to(profile.server or "") if row.errand)
        ours = (row for row in rows if row.document in by_number and flusher.is_ours(row))
        return {(row.document, row.bank): by_number[row.document] for row in ours}

    # A document that has moved leaves its old bank in a second pass.
    trouble = _follow(ledger, profile, errands, advance, wait=True).trouble
    return trouble or _follow(ledger, profile, errands, lambda _: None, wait=True).trouble


def _follow(
    ledger: Ledger,
    profile: Profile,
    want: Callable[[Profile, Flusher], _Wanted],
    advance: Advance,
    wait: bool,
) -> Outcome:
    """Settings that change on the way are followed, so that a new exclusion holds at once."""
    shown = 0
    while True:
        with connect(profile) as client:
            flusher = Flusher(ledger, profile, client)
            wanted = want(profile, flusher)
            job = _Job(ledger, client.url, flusher, wanted, wait)
            for left in job.run():
                if profile.is_stale:
                    break
                advance(max(len(wanted) - left - shown, 0))
                shown = max(len(wanted) - left, shown)
            else:
                return job.outcome()
        server, profile = profile.server, reload_profile(profile)
        if profile.server != server:
            return job.outcome()


class _Job:
    def __init__(
        self, ledger: Ledger, server: str, flusher: Flusher, wanted: _Wanted, wait: bool
    ) -> None:
        self._ledger, self._server, self._flusher, self._wait = ledger, server, flusher, wait
        self._wanted, self._left = wanted, dict(wanted)

    def run(self) -> Iterator[int]:
        """Gives the number of documents that are left, before each step."""
        flusher, answered_at, has_warned = self._flusher, time.time(), False
        while few := self._next_few():
            yield len(self._left)
            idle = True
            for _ in flusher.round(few, IN_FLIGHT if self._wait else math.inf):
                idle = False
                if not flusher.trouble:
                    answered_at = time.time()
                yield len(self._left)
            if flusher.hold_up and not has_warned:
                log.warning("waiting", reason=flusher.hold_up)
                has_warned = True
            trouble = flusher.trouble
            throttled = isinstance(trouble, UnavailableError) and trouble.throttled
            patience = _THROTTLED_PATIENCE if throttled else _PATIENCE
            if isinstance(trouble, RefusedError) or flusher.paused_until > answered_at + patience:
                return
            time.sleep(_TICK if idle else 0)
        yield 0

    def outcome(self) -> Outcome:
        outcome = Outcome()
        for (number, bank), document in self._wanted.items():
            delivery = self._ledger.deliveries.get(number, self._server, bank)
            if delivery.delivered >= document.line_count and not delivery.errand:
                outcome.retained += 1
            elif delivery.is_parked:
                outcome.parked[document.id] = delivery.reason or ""
            elif self._is_left_to_the_server(delivery):
                outcome.processing += 1
            else:
                outcome.queued += 1
        if outcome.queued and self._flusher.trouble:
            outcome.trouble = str(self._flusher.trouble)
        return outcome

    def _next_few(self) -> set[int]:
        """Drops what is done from the head of the list, so a long list costs no more."""
        for number, bank in list(islice(self._left, _WINDOW)):
            delivery = self._ledger.deliveries.get(number, self._server, bank)
            if not delivery.is_asked or delivery.is_parked or self._is_left_to_the_server(delivery):
                del self._left[number, bank]
        return {number for number, _ in islice(self._left, _WINDOW)}

    def _is_left_to_the_server(self, delivery: Delivery) -> bool:
        return not self._wait and self._flusher.has_handed_over(delivery)
