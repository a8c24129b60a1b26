"""Looks into a running program's database."""

import sqlite3
import time
from contextlib import contextmanager, suppress
from functools import cached_property

from sessiontail.ledger.database import FILE_NAME

_PATIENCE = 1800  # seconds


class Archive:
    def __init__(self, service, path, texts, sessions):
        self.service, self.path = service, path
        self._texts, self._sessions = texts, sessions

    def wait_for_text(self, marker, tick=0.5):
        query = f"SELECT instr(content, ?) FROM {self._texts} ORDER BY id DESC LIMIT 1"
        self._wait(query, marker, tick)

    def wait_for_sessions(self, count):
        self._wait(f"SELECT count(*) >= ? FROM {self._sessions}", count, tick=1)

    def _wait(self, query, value, tick):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            self.service.check()
            with suppress(sqlite3.OperationalError):  # it may not be set up yet
                if self._database.execute(query, [value]).fetchall() not in ([], [(0,)]):
                    return
            time.sleep(tick)
        raise SystemExit(f"{self.path} never answered {query!r} for {value!r}.")

    @cached_property
    def _database(self):
        return sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)


@contextmanager
def sessiontail_watching(bench, home):
    program = bench.sessiontail(home, HINDSIGHT_API_URL=bench.dead_end)  # so its sender runs too
    with program.serve("watch") as service:
        yield Archive(service, program.state / FILE_NAME, "lines", "documents WHERE line_count")


@contextmanager
def agentsview_watching(bench, home):
    program = bench.agentsview(home)
    with program.serve("serve", "--port", "0", "--no-browser", "--no-update-check") as service:
        yield Archive(service, program.state / "sessions.db", "messages", "sessions")
