"""The service's sender. In its own thread, no HTTP call holds up reading or stopping."""

import threading
import time

import structlog

from sessiontail.flusher.flusher import Flusher, connect
from sessiontail.ledger import Ledger, open_ledger
from sessiontail.settings.profile import Profile

log = structlog.get_logger()

_SHORTEST_TICK = 0.1
_IDLE_TICK = 5  # other commands may add to the queue


class Sender(threading.Thread):
    """Ends as soon as its settings are stale. Whatever it was doing is in the ledger."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(name="sender", daemon=True)
        self._profile = profile
        self._wake = threading.Event()
        self._stopping = False
        self._failure: Exception | None = None
        self.trouble: str | None = None

    def nudge(self) -> None:
        self._wake.set()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stopping = True
        self.nudge()
        self.join(timeout=2)

    def run(self) -> None:
        if not self._profile.server:
            return
        try:
            with open_ledger(self._profile.state) as ledger, connect(self._profile) as client:
                self._send(ledger, Flusher(ledger, self._profile, client))
        except Exception as error:
            self._failure = error

    def _send(self, ledger: Ledger, flusher: Flusher) -> None:
        while not self._stopping:
            self._wake.clear()
            for _ in flusher.round():
                if self._stopping or self._profile.is_stale:
                    return
            self._report(flusher)
            if ledger.deliveries.any(self._profile.server or ""):
                # Not woken early: a busy session would have the queue looked at for each line.
                look_again = min(self._profile.settings.flush.quiet_seconds / 10, _IDLE_TICK)
                time.sleep(max(min(flusher.rest, look_again), _SHORTEST_TICK))
            else:
                self._wake.wait(_IDLE_TICK)

    def _report(self, flusher: Flusher) -> None:
        trouble = flusher.hold_up or (str(flusher.trouble) if flusher.trouble else None)
        if trouble and trouble != self.trouble:
            log.warning("sending has stopped, and the queue waits", reason=trouble)
        elif self.trouble and not trouble:
            log.info("sending again")
        self.trouble = trouble
