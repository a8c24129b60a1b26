"""What `backfill` says that the server's LLM will read."""

import re

import pytest

from rig.fake import FakeHindsight
from rig.sessions import PiSession


def long_session(machine):
    session = PiSession(machine.home)
    session.append(*(session.turn(answer=f"answer {n} " + "word " * 250) for n in range(8)))


def figure(text, before):
    return int(re.search(rf"{before} about ([\d,]+)", text)[1].replace(",", ""))


def test_the_saving_is_what_the_larger_size_then_costs_less(machine):
    long_session(machine)
    with FakeHindsight() as server:
        machine.connect(server.url, "a bank")
        usual = machine.run("backfill").stderr
        server.chunk_size = 12_000
        larger = machine.run("backfill").stderr

    assert figure(usual, "reads") - figure(usual, "save") == figure(larger, "reads")
    assert f"curl -X PUT {server.url}/v1/default/banks/a%20bank" in usual
    assert "retain_chunk_size" not in larger


def test_no_size_is_suggested_for_what_fits_one_chunk(machine):
    session = PiSession(machine.home)
    session.append(session.turn())
    with FakeHindsight() as server:
        machine.connect(server.url, "coding")
        assert "retain_chunk_size" not in machine.run("backfill", "--yes").stderr


def test_the_real_server_takes_the_suggested_size(machine, hindsight):
    long_session(machine)
    machine.connect(hindsight.url, hindsight.bank)
    usual = machine.run("backfill").stderr
    url, body = re.search(r"-X PUT (\S+).*-d '(.*?)'", usual, re.DOTALL).groups()
    hindsight.http.put(url, content=body, headers={"Content-Type": "application/json"})

    summary = machine.json("backfill", "--yes")

    assert summary["llm_tokens"] == figure(usual, "reads") - figure(usual, "save")
    [id] = hindsight.documents()
    chunks = hindsight.get(f"documents/{id}/chunks")["total"]
    assert summary["llm_tokens"] == pytest.approx(summary["tokens"] + chunks * 3175, rel=0.05)
