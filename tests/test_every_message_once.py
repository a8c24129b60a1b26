"""The promise, against a model, under any order of edits, crashes and server faults."""

import itertools
import os
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rig import fake
from rig.machine import Machine
from rig.relay import ANSWER_LOST, BAD_GATEWAY, BUSY, DOCUMENT, OPERATION, RETAIN, Relay
from rig.sessions import PiSession, said_in
from rig.simulation import Simulation

which = st.integers(0, 7)
has_files = precondition(lambda self: self.sessions)


class Model(RuleBasedStateMachine):
    """A message is owed to the server once a whole pass has read it from some file.

    It belongs in its writer's document, unless that file lost it while we did not know it.
    """

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        home = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.machine = self.stack.enter_context(Machine(home))
        self.server = self.stack.enter_context(fake.FakeHindsight())
        self.relay = self.stack.enter_context(Relay(self.server.url))
        self.service = self.stack.enter_context(Simulation(self.machine))
        self.names = (f"session {n}" for n in itertools.count())
        self.sessions = []
        self.written = {}  # the role and words of each line
        self.writers = {}
        self.owed = set()
        self.orphans = set()
        self.forks = {}  # what each copied
        self.delivered = {}  # by document, when the state was last lost

    @initialize(update=st.sampled_from(["replace", "append"]))
    def install(self, update):
        self.machine.configure(hindsight={"update": update})
        self.machine.connect(self.relay.url, "coding")
        self.service.start()
        self.begin()

    @rule()
    def begin(self):
        self.sessions.append(PiSession(self.machine.home, next(self.names)))
        self.append(-1, repeats=False, torn_at=0)

    @has_files
    @rule(index=which, repeats=st.booleans(), torn_at=st.integers(0, 300))
    def append(self, index, repeats, torn_at):
        session = self.pick(index)
        lines = [session.say("user", "continue" if repeats else None), session.say("assistant")]
        self.written |= zip(lines, session.said[-2:], strict=True)
        self.writers |= dict.fromkeys(lines, session)
        data = b"".join(lines)
        session.append(data[:torn_at])
        if torn_at % 2:
            self.read()
        session.append(data[torn_at:])

    @has_files
    @rule(index=which)
    def fork(self, index):
        self.sessions.append(fork := self.pick(index).fork(next(self.names)))
        self.forks[fork] = self.written.keys() & self.lines_of(fork)

    @has_files
    @rule(index=which, in_place=st.booleans())
    def rewrite(self, index, in_place):
        path = self.pick(index).path
        draft = path if in_place else path.with_suffix(".tmp")
        draft.write_bytes(path.read_bytes().replace(b"\n", b"\n\n", 1))
        os.replace(draft, path)

    @has_files
    @rule(index=which, keep=st.integers(1, 6))
    def truncate(self, index, keep):
        path = self.pick(index).path
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:keep]))
        self.note_orphans()

    @has_files
    @rule(index=which)
    def delete(self, index):
        self.sessions.remove(session := self.pick(index))
        session.path.unlink()
        self.note_orphans()

    @rule()
    def read(self):
        self.service.read()
        for session in self.sessions:
            self.owed |= self.written.keys() & self.lines_of(session)

    @rule(seconds=st.sampled_from([0.1, 1, 600]))
    def flush(self, seconds):
        self.service.round(after=seconds)

    @rule(reading=st.booleans(), steps=st.integers(0, 6))
    def crash(self, reading, steps):
        self.service.now += 1
        with closing(self.service.reading() if reading else self.service.flusher.round()) as work:
            list(itertools.islice(work, steps))
        self.server.work()
        self.service.start()

    def forks_are_whole(self):
        """A fork names only its parent. If that is a fork and gone, nothing leads to the writer."""
        return all(copies <= set(self.lines_of(fork)) for fork, copies in self.forks.items())

    @precondition(forks_are_whole)
    @rule()
    def lose_state(self):
        self.server.work()
        once = Counter(self.written.values())  # an append that ran twice is still to be mended
        self.delivered = {id: held & once for id, held in self.held().items()}
        self.owed.clear()
        self.note_orphans()
        self.service.lose_state()
        self.read()
        self.service.ask()

    @rule(
        route=st.sampled_from([RETAIN, OPERATION, DOCUMENT]),
        fault=st.sampled_from([ANSWER_LOST, None, BUSY, BAD_GATEWAY]),
    )
    def network_fault(self, route, fault):
        self.relay.queue(route, fault)

    @rule(outcome=st.sampled_from([fake.FAILS, fake.FAILS_HALFWAY, fake.RUNS_TWICE, fake.HANGS]))
    def server_fault(self, outcome):
        self.server.outcomes.append(outcome)

    @rule()
    def settle(self):
        self.read()
        self.service.settle(step=3600)
        documents = self.held()
        held = sum(documents.values(), Counter())
        assert not Counter(self.written[line] for line in self.owed) - held, "lost"
        assert not held - Counter(self.written.values()), "doubled"
        assert not self.server.half_written
        for id, before in self.delivered.items():
            assert not before - documents[id], "shrunk"
        for line in self.owed - self.orphans:
            documents[self.writers[line].document_id][self.written[line]] -= 1
        assert not any(-rest for rest in documents.values()), "in another session's document"

    def teardown(self):
        with self.stack:
            if self.written:
                self.settle()

    def held(self):
        texts = self.server.banks["coding"].items()
        return defaultdict(Counter, {id: Counter(said_in(text)) for id, text in texts})

    def note_orphans(self):
        unknown = self.written.keys() - self.owed
        self.orphans |= {line for line in unknown if line not in self.lines_of(self.writers[line])}

    def lines_of(self, session):
        return session.path.read_bytes().splitlines(True) if session in self.sessions else []

    def pick(self, index):
        return self.sessions[index % len(self.sessions)]


@pytest.mark.parametrize("slice_bytes", [1, 8 << 20])
def test_every_message_arrives_once(monkeypatch, slice_bytes):
    monkeypatch.setattr("sessiontail.pipeline.parsing.SLICE_BYTES", slice_bytes)
    monkeypatch.setattr("sessiontail.pipeline.batch.BATCH_BYTES", slice_bytes * 400)
    run_state_machine_as_test(
        Model,
        settings=settings(
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=25,
            stateful_step_count=30,
            suppress_health_check=list(HealthCheck),
        ),
    )
