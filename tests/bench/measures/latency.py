"""From a line's being written to a Claude Code session, until it is in the archive."""

import statistics
import time

from bench import history
from bench.archives import agentsview_watching, sessiontail_watching
from bench.figure import Figure
from bench.history.claude_code import ClaudeCode
from bench.history.source import Source

_SMALL = 100_000  # bytes
_LINES = 60
_NOISE = 10  # milliseconds by which two runs of one case can differ


def measure(bench):
    size = bench.options.size
    peer = _p95(bench, agentsview_watching, _SMALL)
    small = _p95(bench, sessiontail_watching, _SMALL)
    yield Figure(
        "p95 of a new line's way to the archive, over agentsview's",
        *(small / peer, 0.5, "x"),
        f"{small:.0f} ms; agentsview {peer:.0f} ms",
    )
    large = _p95(bench, sessiontail_watching, size * 10**6)
    yield Figure(f"The same in a file of {size} MB", round(large), round(small + _NOISE), " ms")


def _p95(bench, watching, size):
    home, rng = bench.folder(), Source(1)
    session = history.begin(ClaudeCode, rng, time.time() - 86400, current=True)
    session.has_subagents = False
    file = home / session.path
    file.parent.mkdir(parents=True)
    while session.size < size:
        session.play(min(size - session.size, 10**7))
        _append(session, file)
    waits = []
    with watching(bench, home) as archive:
        archive.wait_for_text(session.own[-1])
        time.sleep(10)  # for whatever follows a first read
        for _ in range(_LINES):
            time.sleep(rng.uniform(0.5, 1.5))
            session.respond(None, session.say("a", "One more thing."), None)
            _append(session, file)
            written = time.monotonic()
            archive.wait_for_text(session.own[-1], tick=0.001)
            waits.append(time.monotonic() - written)
    file.unlink()
    return 1000 * statistics.quantiles(waits, n=20)[-1]


def _append(session, file):
    with file.open("ab") as stream:
        stream.write(b"".join(session.lines))
    session.lines, session.history = [], session.history[-1:]
