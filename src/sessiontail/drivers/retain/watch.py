"""The always-on loop."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import structlog

from sessiontail.drivers.heartbeat import Heartbeat, beat, sole_service
from sessiontail.drivers.retain.sender import Sender
from sessiontail.errors import SettingsError
from sessiontail.host.notify import Notifier
from sessiontail.ledger import Ledger, open_ledger
from sessiontail.pipeline.baseline import Baseline
from sessiontail.pipeline.reader import Reader
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile, reload_profile
from sessiontail.watch.watcher import Watcher

log = structlog.get_logger()

_LOOK_UP_SECONDS = 0.05  # between two looks at the folders, however busy they or we are
_RECONSIDER_SECONDS = 10
_LARGE_BACKLOG = 2000  # messages
_STOPS = (signal.SIGTERM, signal.SIGINT)

_Notice = tuple[str, dict[str, str]]


def serve(profile: Profile, paths: Sequence[Path], format: str | None) -> None:
    """Runs until SIGTERM or SIGINT. Every step is a transaction, so it can stop anywhere."""
    notifier = Notifier(profile.invocation.env)
    for stop in _STOPS:
        signal.signal(stop, _interrupt)
    with suppress(KeyboardInterrupt):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
        with open_ledger(profile.state) as ledger, sole_service(profile.state):
            service = _Service(ledger, profile, notifier)
            sources = Sources(profile, paths, format)
            while not service.watch(sources):
                sources = service.reload(paths, format)
        _start_afresh()
    notifier.send("STOPPING=1")
    log.info("stopped; what is unsent stays queued")


class _Service:
    def __init__(self, ledger: Ledger, profile: Profile, notifier: Notifier) -> None:
        self._ledger, self._profile, self._notifier = ledger, profile, notifier
        self._heartbeat = Heartbeat(os.getpid())
        self._announced: list[_Notice] = []

    def watch(self, sources: Sources) -> bool:
        """Until the settings change, or (True) a large backlog has been read."""
        profile, sender = self._profile, Sender(self._profile)
        with closing(Watcher(sources.roots)) as watcher:
            Baseline(self._ledger).draw(sources.roots, sources.adapters)
            beat(profile.state, self._heartbeat)
            self._notifier.send("READY=1")
            notices = list(_notices(profile, sources))
            for event, facts in (each for each in notices if each not in self._announced):
                log.info(event, **facts)
            self._announced = notices
            sender.start()
            try:
                for _ in self._read(Reader(self._ledger, profile, sources), watcher, sender):
                    if profile.is_stale:
                        return False
                    sender.check()
                    self._beat(watcher.last_sweep, watcher.has_events, sender.trouble)
            finally:
                sender.stop()
        return not profile.is_stale

    def reload(self, paths: Sequence[Path], format: str | None) -> Sources:
        """Nothing is read or sent on broken settings: they may hold a new exclusion."""
        invocation = self._profile.invocation
        while True:
            stamp = invocation.stamp()
            try:
                profile = reload_profile(self._profile)
                sources = Sources(profile, paths, format)
            except SettingsError as error:
                log.error("paused until the settings are mended", reason=str(error))
                while invocation.stamp() == stamp:
                    self._beat(self._heartbeat.last_sweep, self._heartbeat.events, str(error))
                    time.sleep(0.5)
            else:
                log.info("read the changed settings or marks")
                self._profile = profile
                return sources

    def _read(self, reader: Reader, watcher: Watcher, sender: Sender) -> Iterator[None]:
        """Pauses before anything is stored, and at least every few seconds."""
        reconsidered_at = time.monotonic()
        while True:
            if time.monotonic() > reconsidered_at + _RECONSIDER_SECONDS:
                reader.reconsider()
                reconsidered_at = time.monotonic()
            changed = _look(reader, watcher, wait=True)
            yield
            looked_at = time.monotonic()
            for _ in reader.read():
                if time.monotonic() > looked_at + _LOOK_UP_SECONDS:
                    sender.nudge()
                    _look(reader, watcher, wait=False)
                    looked_at = time.monotonic()
                yield
            messages = sum(counts["lines"] for counts in reader.tally.values())
            if messages >= _LARGE_BACKLOG:
                return
            if messages:
                # Whoever watches wants a sign of life. A journal would fill up with them.
                (log.info if sys.stderr.isatty() else log.debug)("archived", messages=messages)
            reader.tally.clear()
            if changed:
                sender.nudge()
                time.sleep(_LOOK_UP_SECONDS)

    def _beat(self, last_sweep: float | None, events: bool, paused: str | None) -> None:
        self._notifier.ping()
        heartbeat = Heartbeat(os.getpid(), last_sweep, events, paused)
        if heartbeat.paused != self._heartbeat.paused:
            self._notifier.send(f"STATUS={' '.join((paused or 'Watching').split())}")
        if heartbeat != self._heartbeat:
            beat(self._profile.state, heartbeat)
            self._heartbeat = heartbeat


def _look(reader: Reader, watcher: Watcher, *, wait: bool) -> int:
    """How many files have changed."""
    watcher.learn(changed := reader.notice(watcher.look(wait=wait)))
    return len(changed)


def _notices(profile: Profile, sources: Sources) -> Iterator[_Notice]:
    present = [root.path for root in sources.roots if os.path.exists(root.path)]
    for path in present:
        yield "watching", {"path": path}
    if not present:
        yield "waiting for a harness to make its session folder", {}
    if profile.server:
        yield (
            f"sending a session once it is quiet for {profile.settings.flush.quiet_seconds:g} s",
            {"server": profile.server, "bank": profile.settings.bank},
        )
    else:
        yield (
            "no server is named, so sessions go into the local archive only",
            {"hint": "set HINDSIGHT_API_URL or hindsight.url"},
        )


def _start_afresh() -> None:
    """Python keeps the memory that a backlog took, and this process is there for weeks."""
    log.info("the backlog is read; starting afresh, to give its memory back")
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)  # until `serve` handles them again
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _interrupt(number: int, frame: object) -> None:
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
