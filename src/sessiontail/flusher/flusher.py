"""Works through the queue, a round at a time."""

import random
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

import filelock

from sessiontail.flusher import schedule
from sessiontail.flusher.courier import Courier
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RefusedError, ServerError, UnavailableError
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.policy.content import redactor_for
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile

IN_FLIGHT = 8  # of live sessions, and as many of a backfill; a server works on ten at a time
_POLLS_PER_ROUND = 32
_REFUSED_PAUSE = 45


@contextmanager
def connect(profile: Profile) -> Iterator[Client]:
    assert profile.server
    redactor = redactor_for(profile)
    client = Client(profile.server, profile.settings.hindsight.key, lambda s: redactor.redact(s)[0])
    try:
        yield client
    finally:
        client.close()


class Flusher:
    """All its knowledge is in the ledger, so any process can take over after any step."""

    def __init__(
        self,
        ledger: Ledger,
        profile: Profile,
        client: Client,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._ledger, self._client, self._clock = ledger, client, clock
        self._flush = profile.settings.flush
        self._courier = Courier(ledger, profile, client, clock)
        self._router = Router(profile, ledger.documents.find)
        self._turn = filelock.FileLock(profile.state / "send.lock", mode=0o600)
        self._next_poll: dict[str | None, float] = {}
        self._stumbled_on: dict[int, float] = {}
        self._version_checked = False
        self._outages = 0
        self.trouble: ServerError | None = None  # until a step succeeds
        self.paused_until = 0.0

    def round(self, only: Container[int] | None = None, most: float = IN_FLIGHT) -> Iterator[None]:
        """Poll what is in flight and send what is due, pausing before each step.

        `only` limits it to what was asked for these documents. Nothing happens while another
        process has its turn, or while the server is given a rest.
        """
        if self._clock() < self.paused_until or not any(self._steps(only, most)):
            return
        try:
            with self._turn.acquire(timeout=0):
                for delivery, due in self._steps(only, most):
                    yield
                    self._step(delivery, due)
        except filelock.Timeout:
            return
        except ServerError as error:
            self._pause(error)

    def has_handed_over(self, delivery: Delivery) -> bool:
        return delivery.operation in self._courier.accepted and delivery.sent >= delivery.asked

    def _steps(
        self, only: Container[int] | None, most: float
    ) -> Iterator[tuple[Delivery, schedule.Due | None]]:
        """Each delivery to send, or with None, to poll."""
        now = self._clock()
        flying = [d for d in self._pending(only) if d.operation]
        self._next_poll = {d.operation: self._next_poll.get(d.operation, 0) for d in flying}
        polls = [d for d in flying if self._next_poll[d.operation] <= now]
        polls.sort(key=lambda d: self._next_poll[d.operation])
        yield from ((delivery, None) for delivery in polls[:_POLLS_PER_ROUND])

        pending = self._pending(only)
        room = dict.fromkeys((False, True), most)
        for delivery in pending:
            room[delivery.is_asked] -= bool(delivery.operation)
        for delivery in pending:
            if delivery.operation or room[delivery.is_asked] <= 0:
                continue
            due = schedule.due(delivery, self._flush, now)
            if due and (self._is_ours(delivery) if delivery.is_asked else self._can_spend(now)):
                room[delivery.is_asked] -= 1
                yield delivery, due

    def _pending(self, only: Container[int] | None) -> list[Delivery]:
        pending = self._ledger.deliveries.pending(self._client.url)
        if only is not None:
            pending = [d for d in pending if d.document in only and d.is_asked]
        # A request that breaks the connection every time must not stay at the head of the queue.
        return sorted(pending, key=lambda d: (self._stumbled_on.get(d.document, 0), d.is_asked))

    def _step(self, delivery: Delivery, due: schedule.Due | None) -> None:
        now = self._clock()
        if not self._version_checked:
            self._client.require_version()
            self._version_checked = True
        self._stumbled_on[delivery.document] = now
        if due:
            self._courier.send(delivery, due)
        else:
            self._next_poll[delivery.operation] = now + schedule.poll_pause(delivery, now)
            self._courier.follow_up(delivery)
        del self._stumbled_on[delivery.document]
        self.trouble, self._outages = None, 0

    def _is_ours(self, delivery: Delivery) -> bool:
        """A backfill that ran with another bank keeps its own queue."""
        route = self._router.route(self._ledger.documents.get(delivery.document))
        return route.destination in (None, delivery.bank) or delivery.live_since is not None

    def _can_spend(self, now: float) -> bool:
        return not self._ledger.spending.on(now).has_reached(self._flush.max_tokens_per_day)

    def _pause(self, error: ServerError) -> None:
        self.trouble, self._outages, self._version_checked = error, self._outages + 1, False
        retry_after = error.retry_after if isinstance(error, UnavailableError) else 0
        pause = schedule.server_pause(self._outages, retry_after, random.random())
        self.paused_until = self._clock() + (
            _REFUSED_PAUSE if isinstance(error, RefusedError) else pause
        )
