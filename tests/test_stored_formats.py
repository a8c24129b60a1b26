"""What an earlier release stored opens whole, and its keys still know their messages."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from rig.corpus import cases

FORMATS = sorted((Path(__file__).parent / "stored").glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def expect(request, machine):
    shutil.copytree(request.param / "config", machine.config.parent)
    machine.state.mkdir(parents=True)
    ledger = gzip.decompress((request.param / "ledger.sqlite3.gz").read_bytes())
    (machine.state / "ledger.sqlite3").write_bytes(ledger)
    return json.loads((request.param / "expect.json").read_text())


def test_sessions_and_their_queue_are_as_they_were(machine, expect):
    states = {each["document_id"]: each["state"] for each in machine.json_lines("sessions")}
    assert states == expect["states"]
    assert {"retained", "queued"} <= set(states.values())
    assert machine.json_lines("search", "herb bed")


def test_what_was_queued_is_sent_byte_for_byte_and_nothing_is_new_again(machine, expect):
    for case in cases():
        if case.name in expect["cases"]:
            shutil.copytree(
                case.folder / f"step-{len(case.steps)}", machine.home / "all" / case.name
            )
    assert machine.json_lines("preview") == expect["items"]
    assert machine.json_lines("preview", machine.home / "all") == expect["items"]
