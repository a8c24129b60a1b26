"""Works through the queue, a round at a time."""

import math
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing
from itertools import islice

import filelock

from sessiontail.flusher import schedule
from sessiontail.flusher.courier import Courier
from sessiontail.flusher.errands import Runner
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RefusedError, ServerError, UnavailableError
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.policy.content import redactor_for
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile

IN_FLIGHT = 8  # of live sessions, and as many of a backfill; a server works on ten at a time
_POLLS_PER_ROUND = 32
_SENDS_PER_ROUND = 64
_REFUSED_PAUSE = 45
_LONGEST_TURN = 30  # seconds, after which those who wait for theirs say so

_Step = tuple[Delivery, schedule.Due | None]  # what to send, or with None, to poll


def connect(profile: Profile) -> AbstractContextManager[Client]:
    assert profile.server
    key = profile.settings.hindsight.key
    return closing(Client(profile.server, key, redactor_for(profile).clean))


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
        self._errands = Runner(ledger, profile, client, clock)
        self._router = Router(profile, ledger.documents.find)
        self._turn = filelock.FileLock(profile.state / "send.lock", mode=0o600)
        self._next_poll: dict[int, float] = {}
        self._stumbled_on: dict[int, float] = {}
        self._version_checked = False
        self._outages = 0
        self._waits_since: float | None = None
        self.trouble: ServerError | None = None  # until a step succeeds
        self.paused_until = 0.0

    def round(self, only: Collection[int] | None = None, most: float = IN_FLIGHT) -> Iterator[None]:
        """Poll what is in flight and send what is due, pausing before each step.

        `only` limits it to what was asked for these documents. Nothing happens while another
        process has its turn, or while the server is given a rest.
        """
        if self._clock() < self.paused_until or not self._ledger.deliveries.any(self._client.url):
            self._waits_since = None
            return
        try:
            with self._turn.acquire(timeout=0):
                self._waits_since = None
                for delivery, due in self._plan(only, most):
                    yield
                    self._step(delivery, due)
        except filelock.Timeout:
            self._waits_since = self._waits_since or self._clock()
        except ServerError as error:
            self._pause(error)

    @property
    def hold_up(self) -> str | None:
        """Why it has not had a turn for a long time."""
        if self._waits_since is None or self._clock() - self._waits_since < _LONGEST_TURN:
            return None
        return (
            "another sessiontail command has the turn to send; if it is suspended (Ctrl-Z),"
            " resume or end it"
        )

    @property
    def rest(self) -> float:
        """Seconds until the next poll is due, or the server may be tried again."""
        next_poll = min(self._next_poll.values(), default=math.inf)
        return max(next_poll, self.paused_until) - self._clock()

    def has_handed_over(self, delivery: Delivery) -> bool:
        return delivery.operation in self._courier.accepted and delivery.sent >= delivery.asked

    def is_ours(self, delivery: Delivery) -> bool:
        """A backfill that ran with another bank keeps its own queue."""
        if delivery.errand == "erase":
            return True
        route = self._router.route(self._ledger.documents.get(delivery.document))
        return route.destination in (None, delivery.bank) or delivery.live_since is not None

    def _plan(self, only: Collection[int] | None, most: float) -> list[_Step]:
        now = self._clock()
        flying = self._ledger.deliveries.in_flight(self._client.url, only)
        self._next_poll = {d.document: self._next_poll.get(d.document, 0) for d in flying}
        polls = [d for d in flying if self._next_poll[d.document] <= now]
        polls.sort(key=lambda d: self._next_poll[d.document])
        steps: list[_Step] = [(delivery, None) for delivery in polls[:_POLLS_PER_ROUND]]
        errands = list(
            filter(self.is_ours, self._ledger.deliveries.with_errands(self._client.url, only))
        )
        steps += ((d, None) for d in islice(self._errands.due(errands, most), _SENDS_PER_ROUND))
        # Live sessions have places of their own, so that they never wait for a backfill.
        for asked in (False, True) if only is None and self._can_spend(now) else (True,):
            room = most - sum(delivery.is_asked == asked for delivery in flying)
            if room > 0:
                steps += islice(self._due(asked, only, now), int(min(room, _SENDS_PER_ROUND)))
        # A request that breaks the connection every time must not stay at the head of the queue.
        return sorted(steps, key=lambda step: self._stumbled_on.get(step[0].document, 0))

    def _due(self, asked: bool, only: Collection[int] | None, now: float) -> Iterator[_Step]:
        for delivery in self._ledger.deliveries.waiting(self._client.url, asked, only):
            due = schedule.due(delivery, self._flush, now)
            if due and self.is_ours(delivery):
                yield delivery, due

    def _step(self, delivery: Delivery, due: schedule.Due | None) -> None:
        now = self._clock()
        if not self._version_checked:
            self._client.require_version()
            self._version_checked = True
        self._stumbled_on[delivery.document] = now
        self._next_poll[delivery.document] = now + schedule.poll_pause(delivery.sent_at, now)
        if delivery.errand:
            self._errands.run(delivery)
        elif due:
            self._courier.send(delivery, due)
        else:
            self._courier.follow_up(delivery)
        del self._stumbled_on[delivery.document]
        self.trouble, self._outages = None, 0

    def _can_spend(self, now: float) -> bool:
        return not self._ledger.spending.on(now).has_reached(self._flush.max_tokens_per_day)

    def _pause(self, error: ServerError) -> None:
        self.trouble, self._outages, self._version_checked = error, self._outages + 1, False
        retry_after = error.retry_after if isinstance(error, UnavailableError) else 0
        pause = schedule.server_pause(self._outages, retry_after, random.random())
        self.paused_until = self._clock() + (
            _REFUSED_PAUSE if isinstance(error, RefusedError) else pause
        )
