"""A backfill into the archive: the first, one with nothing new, and one of ten times the size."""

from bench import truth
from bench.figure import Figure
from bench.programs import median

_LOOP = """
import pathlib
{}
for path in pathlib.Path.home().rglob("*.jsonl"):
    with path.open("rb") as file:
        for line in file:
            loads(line)
"""
_JSON = "from json import loads"
_FLOOR = """
import msgspec
Block = msgspec.defstruct("Block", [("type", str, ""), ("text", str, "")], gc=False)
body = [("role", str, ""), ("content", str | list[Block] | None, None)]
Body = msgspec.defstruct("Body", body, gc=False)
record = [("type", str, ""), ("timestamp", str, "")]
record += [("message", Body | None, None), ("payload", Body | None, None)]
loads = msgspec.json.Decoder(msgspec.defstruct("Record", record, gc=False)).decode
"""
_NOTING_OPENS = """
import runpy, sys
opened = open("opened", "w", buffering=1)
sys.addaudithook(lambda event, args: event == "open" and print(args[0], file=opened))
runpy.run_module("sessiontail", run_name="__main__")
"""


def measure(bench):
    size, runs = bench.options.size, range(bench.options.runs)
    home = bench.year(size)
    floor = bench.python(home, "-c", _LOOP.format(_FLOOR))
    floor.run()  # brings the files into the page cache
    # In turns, so that a change in the machine's load hits both alike.
    loops, firsts = [], []
    for _ in runs:
        loops.append(bench.python(home, "-c", _LOOP.format(_JSON)).run())
        firsts.append((ours := bench.sessiontail(home)).run("backfill"))
    truth.check(home, ours.state)
    loop, first, least = median(loops), median(firsts), floor.run()
    peers_first = (peer := bench.agentsview(home)).run("sync")
    yield Figure(
        f"CPU of a first backfill of {size} MB, over a json.loads loop's",
        *(first.cpu / loop.cpu, 1.5, "x"),
        f"{first.cpu:.2f} s ({first.wall:.1f} s wall); the loop {loop.cpu:.2f} s;"
        f" agentsview {peers_first.cpu / loop.cpu:.1f}x; msgspec alone {least.cpu / loop.cpu:.2f}x",
    )
    yield _memory(home, size, first, f"; agentsview {peers_first.megabytes:.0f} MB")
    yield from _nothing_new(bench, home, ours, peer)
    if bench.options.tenfold:
        yield from _tenfold(bench, size * 10, first, loop)


def _memory(home, size, cost, beside=""):
    longest = max(session["longest_line"] for session in truth.sessions_in(home)) / 1e6
    return Figure(
        f"Peak memory at {size} MB",
        *(round(cost.megabytes), round(120 + 3 * longest), " MB"),
        f"the longest line has {longest:.1f} MB{beside}",
    )


def _nothing_new(bench, home, ours, peer):
    pairs = [(ours.run("backfill"), peer.run("sync")) for _ in range(3 * bench.options.runs)]
    again, peers_again = map(median, zip(*pairs, strict=True))
    yield Figure(
        "CPU of a backfill with nothing new, over agentsview's",
        *(again.cpu / peers_again.cpu, 1.5, "x"),
        f"{again.cpu:.2f} s; agentsview {peers_again.cpu:.2f} s",
    )
    spy = bench.python(home, "-c", _NOTING_OPENS)
    spy.env["SESSIONTAIL_STATE_DIR"] = str(ours.state)
    spy.run("backfill")
    files = {str(home / session["file"]) for session in truth.sessions_in(home)}
    opened = files.intersection((spy.state / "opened").read_text().splitlines())
    yield Figure("Session files that it opens", len(opened), 0, "")


def _tenfold(bench, size, smaller, smaller_loop):
    home = bench.year(size)
    bench.python(home, "-c", _LOOP.format(_FLOOR)).run()  # brings the files into the page cache
    loop = bench.python(home, "-c", _LOOP.format(_JSON)).run()
    cost = (ours := bench.sessiontail(home)).run("backfill")
    truth.check(home, ours.state)
    yield Figure(
        f"CPU of a first backfill of {size} MB, over that of a tenth",
        *(cost.cpu / smaller.cpu, 11, "x"),
        f"{cost.cpu:.1f} s ({cost.wall:.0f} s wall); the loop {loop.cpu / smaller_loop.cpu:.1f}x",
    )
    yield _memory(home, size, cost)
