"""What fuzzing has found, and a short seeded run without atheris."""

import json
import random
from contextlib import closing
from pathlib import PurePath

import pytest

from fuzz.mutations import Mutator
from fuzz.properties import Examiner
from fuzz.specimens import ADAPTERS, RECORDED, Specimen, seeds
from sessiontail import timestamps
from sessiontail.harnesses.decode import salvage
from sessiontail.harnesses.registry import BUILT_IN, detect
from sessiontail.model import document_id


@pytest.mark.parametrize("harness", RECORDED)
def test_mutated_recordings_keep_the_properties(harness, home):
    recorded, rng = seeds(harness), random.Random(1)
    mutator = Mutator(recorded)
    with closing(Examiner(ADAPTERS[harness], home)) as examiner:
        for _ in range(100):
            examiner.examine(mutator.mutate(mutator.mutate(rng.choice(recorded), rng), rng))


@pytest.mark.parametrize(
    "value",
    [
        "2026-02-30T09:00:00.000Z",
        "0001-01-01T00:00:00.000Z",
        "9999-12-31T00:00:00Z",
        -1e10,
        2.534e14,
    ],
)
def test_an_impossible_or_placeholder_time_is_no_time(value):
    assert timestamps.normal(value) is None


def test_odd_ids_stay_apart_and_fit_the_server():
    odd = ["a\0b", "a\1b", "ab", "a/chunks", "a/history", "😀" * 900, "😀" * 901, "\ud83d"]
    ids = [document_id("pi", each) for each in odd]

    assert len(set(ids)) == len(odd)
    assert all(id.isprintable() and len(id.encode()) < 400 for id in ids)
    assert not any(id.endswith(("/chunks", "/history")) for id in ids)
    assert document_id("pi", "a b/é", "c") == "pi:a b/é:c"


def test_a_number_beyond_a_float_costs_only_itself():
    assert salvage(b'{"cost": 1e999, "n": 1.5}').records == [b'{"cost": null, "n": 1.5}']


@pytest.mark.parametrize("junk", [b"1e999", b"[" * 900 + b"]" * 900 + b"x", b"9" * 5000])
def test_junk_before_a_header_does_not_end_detection(junk):
    header = b'{"type":"session","version":3,"id":"a","timestamp":"2026-03-01T09:00:00Z","cwd":"/"}'

    assert detect(BUILT_IN, PurePath("/a.jsonl"), [junk, header]).name == "pi"


def test_a_warm_up_within_a_run_counts_wherever_reading_paused():
    def prompt(uuid, text):
        envelope = {"type": "user", "isSidechain": True, "sessionId": "s", "agentId": "a"}
        return json.dumps(envelope | {"uuid": uuid, "message": {"content": text}}).encode()

    file = Specimen("agent-a.jsonl", b"", []).file()
    parser = ADAPTERS["claude-code"].parser(file, None)
    parser.feed(prompt("1", "look at the cart"))
    resumed = ADAPTERS["claude-code"].parser(file, parser.save())

    assert parser.feed(prompt("2", "Warmup")) == resumed.feed(prompt("2", "Warmup")) != []


def test_a_time_that_only_looks_normal_is_written_anew():
    assert timestamps.normal("2026-03-01T09:00:00.1Z\0Z") in (None, "2026-03-01T09:00:00.100Z")
