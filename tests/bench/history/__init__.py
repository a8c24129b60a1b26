"""Made-up homes full of pi, Claude Code and Codex sessions. The same arguments give the same one.

Each has a `truth.json` with a row for each session. Its `own` lists, in order, the markers of the
text messages that were first written there: u user, a assistant, p a subagent's prompt, b its text.
Markers of the kinds t, r, s and x are in text that the default settings leave out.

Message sizes are log-normal, fitted to public session files, in which text is 1% to 5% of the
bytes. The mix of harnesses and the rates of forks, subagents and images are choices. No line is
damaged and none holds a secret: this is a load, and the recordings in corpus/ are the hard test.
"""

import math
from collections import Counter, deque
from datetime import UTC, datetime
from pathlib import Path
from statistics import NormalDist

from bench.history.claude_code import ClaudeCode
from bench.history.codex import Codex
from bench.history.home import PROJECTS, Home
from bench.history.pi import Pi
from bench.history.session import HOME, Session
from bench.history.source import Source

START = datetime(2025, 10, 1, tzinfo=UTC).timestamp()
YEAR = 365 * 86400
SHARES: dict[type[Session], float] = {ClaudeCode: 0.5, Codex: 0.3, Pi: 0.2}
FORK_RATE = 0.15  # of sessions that are not subagents
LOG_SESSION_BYTES = NormalDist(math.log(200_000), 1.7)


def write_year(root: Path, size: int, seed: int = 1) -> None:
    """About `size` bytes. The first two thirds are in the harnesses' older formats."""
    rng, home = Source(seed), Home(root)
    written: Counter[type[Session]] = Counter()
    sessions: Counter[type[Session]] = Counter()
    forks: Counter[type[Session]] = Counter()
    recent: dict[tuple[type[Session], bool], deque[Session]] = {}
    phase = rng.random()
    while (done := written.total()) < size:
        kind = min(SHARES, key=lambda each: written[each] / SHARES[each])
        now, current = START + YEAR * done / size + rng.random() * 3600, done > size * 2 / 3
        parents = recent.setdefault((kind, current), deque(maxlen=6))
        sessions[kind] += 1
        if parents and forks[kind] < FORK_RATE * sessions[kind] and rng.random() < 0.5:
            forks[kind] += 1
            parent = rng.choice(parents)
            session = parent.derive("fork", max(now, parent.now + 60))
        else:
            session = begin(kind, rng, now, current)
        # Golden-ratio steps cover the quantiles evenly, so every seed gets the long tail.
        quantile = (phase + sessions[kind] * 0.6180339887) % 1
        wanted = math.exp(LOG_SESSION_BYTES.inv_cdf(quantile))
        session.play(int(min(wanted, size - done, size * SHARES[kind] / 4, 200e6)) + 1)
        for each in (session, *session.children):
            written[kind] += each.size
            home.save(each)
        if session.size < size // 50:
            parents.append(session)
    home.write_truth()


def write_crowd(root: Path, files: int, seed: int = 1) -> None:
    """At least so many session files, of one short turn each."""
    rng, home, done = Source(seed), Home(root), 0
    while done < files:
        (kind,) = rng.choices(list(SHARES), list(SHARES.values()))
        session = begin(kind, rng, START + YEAR * done / files, current=True)
        session.subagent_bytes = 0
        session.play(1)
        for each in (session, *session.children):
            home.save(each)
            done += 1
    home.write_truth()


def begin(kind: type[Session], rng: Source, now: float, current: bool) -> Session:
    project = PROJECTS[int(len(PROJECTS) * rng.random() ** 2)]
    cwd = f"{HOME}/code/{project}" + ("/src" if rng.random() < 0.1 else "")
    session = kind(rng, project, cwd, now, current)
    session.begin()
    return session
