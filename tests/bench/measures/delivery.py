"""A backfill to a real server, beside a bare loop that posts the same documents and polls."""

import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from bench.figure import Figure
from bench.truth import WrongArchiveError
from rig.hindsight import Hindsight
from rig.throwaway import throwaway_machine, throwaway_server
from sessiontail.flusher.flusher import IN_FLIGHT

_MEGABYTES = 10
_POLL_SECONDS = 0.2


def measure(bench):
    home = bench.year(_MEGABYTES)
    with throwaway_machine() as machine:
        machine.env["HOME"] = str(home)
        items = machine.json_lines("preview")
    for item in items:
        del item["bank"]
    # Consolidation would keep the server busy into the next run.
    with throwaway_server("ENABLE_OBSERVATIONS=false") as server, Hindsight(*server) as hindsight:
        _bare_loop(hindsight, items[:IN_FLIGHT])  # warms the server up
        loops, backfills = [], []
        for run in range(2 * bench.options.runs):
            if run % 4 in (0, 3):  # in turns, since the server slows as it fills
                loops.append(_bare_loop(hindsight, items))
            else:
                backfills.append(_backfill(bench, home, hindsight, items))
    ours, loop = statistics.median(backfills), statistics.median(loops)
    yield Figure(
        "Wall time of a backfill to a server, over a bare loop's",
        *(ours / loop, 1.1, "x"),
        f"{len(items)} sessions, {IN_FLIGHT} at a time: {_all(backfills)}; the loop {_all(loops)}",
    )


def _backfill(bench, home, hindsight, items):
    bank = hindsight.new_bank()
    program = bench.sessiontail(home, HINDSIGHT_API_URL=hindsight.url, SESSIONTAIL_BANK=bank)
    cost = program.run("backfill", "--yes")
    held = {id: document["original_text"] for id, document in hindsight.documents(bank).items()}
    if held != {item["document_id"]: item["content"] for item in items}:
        raise WrongArchiveError("The server does not hold what `preview` showed.")
    return cost.wall


def _bare_loop(hindsight, items):
    bank, started = hindsight.new_bank(), time.monotonic()

    def retain(item):
        id = str(uuid.uuid4())
        body = {"items": [item], "async": True, "operation_id": id}
        hindsight.http.post(f"/v1/default/banks/{bank}/memories", json=body).raise_for_status()
        while (status := hindsight.get(f"operations/{id}", bank)["status"]) != "completed":
            if status not in ("pending", "processing"):
                raise SystemExit(f"An operation of the bare loop is {status}.")
            time.sleep(_POLL_SECONDS)

    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(retain, items))
    return time.monotonic() - started


def _all(seconds):
    return ", ".join(f"{each:.1f}" for each in sorted(seconds)) + " s"
