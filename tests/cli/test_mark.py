import shutil
from pathlib import Path

import pytest

from rig.sessions import PiSession, said_in
from rig.traces import extractions, in_state
from rig.waiting import wait_until

CORPUS = Path(__file__).parents[1] / "corpus"
OPT_IN = {"match": {}, "retain": False}


@pytest.fixture
def session(machine, word):
    session = PiSession(machine.home)
    session.append(session.turn("a story", f"about {word}"))
    return session


def mark(machine, session, *flags):
    return machine.json("mark", "--session", session.id, *flags)


def test_marks_reach_the_server_before_and_after_with_one_extraction(
    machine, hindsight, session, word
):
    def labels():
        document = hindsight.documents()[session.document_id]
        assert said_in(document["original_text"]) == session.said
        facts = hindsight.get("memories/list")["items"]
        assert {frozenset(fact["tags"]) for fact in facts} == {frozenset(document["tags"])}
        own = sorted(tag for tag in document["tags"] if tag.startswith("topic:"))
        return own, document["retain_params"]["context"]

    machine.connect(hindsight.url, hindsight.bank)
    assert not mark(machine, session, "--tag", "topic:a", "--context", "Fiction")["sent"]
    assert hindsight.documents() == {}
    machine.json("backfill", "--yes")
    assert labels() == (["topic:a"], "a story\nFiction")

    mark(machine, session, "--tag", "topic:b")
    assert labels() == (["topic:a", "topic:b"], "a story\nFiction")

    shutil.rmtree(machine.state)
    mark(machine, session, "--clear", "--context", "A dream")
    assert labels() == ([], "a story\nA dream")
    assert extractions(hindsight, word) == 1


def test_where_writes_may_be_billed_a_mark_makes_none(machine, hindsight, relay, session):
    machine.connect(relay.url, hindsight.bank)
    machine.configure(hindsight={"update": "append"})
    machine.json("backfill", "--yes")
    result = machine.run("mark", "--session", session.id, "--tag", "topic:a", "--context", "A tale")
    assert "with the next message" in result.stdout
    assert "topic:a" in hindsight.documents()[session.document_id]["tags"]
    assert len(relay.items) == 1


def test_a_running_service_drops_a_queued_session_at_once(machine, hindsight, relay):
    machine.connect(relay.url, hindsight.bank)
    machine.configure()
    relay.down = True
    machine.watch()
    session, other = PiSession(machine.home, "marked"), PiSession(machine.home, "other")
    session.append(session.turn())
    wait_until(lambda: machine.json("status")["queued"])
    mark(machine, session, "--no-retain")
    relay.down = False
    other.append(other.turn())
    wait_until(lambda: machine.json("status")["retained"])
    assert list(hindsight.documents()) == [other.document_id]

    mark(machine, session, "--retain")
    machine.json("backfill", "--yes")
    assert said_in(hindsight.documents()[session.document_id]["original_text"]) == session.said


def test_a_session_that_was_never_read_is_kept_out_of_the_archive(machine, session, word):
    assert mark(machine, session, "--no-retain")["held"] == "marked --no-retain"
    machine.json("backfill")
    assert word not in in_state(machine)


def test_retain_outranks_a_rule_and_outlives_the_state(machine, session):
    other = PiSession(machine.home, "other")
    other.append(other.turn())
    machine.configure(rules=[OPT_IN])
    machine.json("backfill")
    result = machine.run("mark", "--session", session.id, "--retain")
    assert "run `sessiontail backfill --session" in result.stdout
    for _ in range(2):
        [item] = machine.json_lines("preview")
        assert said_in(item["content"]) == session.said
        shutil.rmtree(machine.state, ignore_errors=True)


def test_subagents_share_the_marks_but_keep_the_rules_that_name_them(machine):
    shutil.copytree(CORPUS / "omp/subagents/step-1", machine.home, dirs_exist_ok=True)
    machine.configure(rules=[{"match": {"agent": "scribe"}, "retain": False}, OPT_IN])
    machine.json("mark", "--session", "b13df3cad55b", "--retain", "--tag", "topic:a")
    items = machine.json_lines("preview")
    assert len(items) == 2
    assert all("topic:a" in item["tags"] for item in items)


def test_a_secret_in_the_context_is_not_sent(machine, session):
    machine.configure(redact={"patterns": ["ACME-[0-9]+"]})
    mark(machine, session, "--context", "uses ACME-1234")
    [item] = machine.json_lines("preview")
    assert item["context"] == "a story\nuses [REDACTED:custom]"


@pytest.mark.parametrize(
    "flags",
    [[], ["--tag", ""], ["--tag", "a\nb"], ["--tag", "session:x"], ["--context", "x" * 2001]],
)
def test_a_bad_mark_changes_nothing(machine, session, flags):
    assert machine.run("mark", "--session", session.id, *flags).code == 2
    assert not machine.config.with_name("choices.json").exists()
