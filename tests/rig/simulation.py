"""The service's reader and flusher, stepped by hand on a clock that never has to be waited for."""

import os
import shutil
import time
from contextlib import ExitStack
from unittest import mock

from sessiontail.drivers.look.status import status
from sessiontail.flusher.flusher import Flusher, connect
from sessiontail.ledger import open_ledger
from sessiontail.pipeline.baseline import Baseline
from sessiontail.pipeline.reader import Reader
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Invocation, load_profile
from sessiontail.watch.sweep import sweep

MOST_ROUNDS = 200


class Simulation:
    def __init__(self, machine):
        self.machine = machine
        self.now = time.time()
        self._process = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Start the service, or start it again with nothing but its ledger."""
        self.stop()
        self._process.enter_context(mock.patch("time.time", self.clock))
        self.profile = load_profile(Invocation(os.environ | self.machine.env))
        self.ledger = self._process.enter_context(open_ledger(self.profile.state))
        self.sources = Sources(self.profile)
        with mock.patch("time.time", return_value=0):  # the files' own times are not simulated
            Baseline(self.ledger).draw(self.sources.roots, self.sources.adapters)
        self.reader = Reader(self.ledger, self.profile, self.sources)
        if self.profile.server:
            client = self._process.enter_context(connect(self.profile))
            self.flusher = Flusher(self.ledger, self.profile, client, self.clock)
        return self

    def clock(self):
        return self.now

    def stop(self):
        self._process.close()

    def lose_state(self):
        self.stop()
        shutil.rmtree(self.machine.state)
        self.start()

    def reading(self):
        self.reader.notice(sweep(self.sources.roots))
        return self.reader.read()

    def read(self):
        for _ in self.reading():
            pass

    def ask(self):
        """Queue the whole archive, as a backfill does."""
        self.read()
        bank = self.profile.settings.bank
        with self.ledger.transaction():
            for each in self.ledger.documents.all():
                self.ledger.deliveries.ask(each.number, self.profile.server, bank, each.line_count)

    def round(self, after=0):
        self.now += after
        for _ in self.flusher.round():
            pass

    def settle(self, step=600):
        """Read, then let time pass until nothing is queued."""
        self.read()
        for _ in range(MOST_ROUNDS):
            if not self.ledger.deliveries.any(self.profile.server):
                return
            self.round(after=step)
        raise AssertionError(f"still queued: {self.ledger.deliveries.to(self.profile.server)}")

    def status(self):
        return status(self.ledger, self.profile)
