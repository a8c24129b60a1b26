"""Where a real Hindsight would drop or change what it is sent, and still report success."""

import pytest

from rig.sessions import PiSession, said_in


@pytest.fixture
def session(machine, hindsight):
    machine.configure()
    machine.connect(hindsight.url, hindsight.bank)
    return PiSession(machine.home)


def backfill(machine, hindsight):
    assert machine.json("backfill", "--yes")["retained"] == 1
    [document] = hindsight.documents().values()
    return document


def test_a_small_document_that_grows_large_has_all_its_facts(machine, hindsight, session):
    session.append(session.turn())
    backfill(machine, hindsight)
    words = "some quite ordinary words here " * 30
    session.append(*(session.say("user", f"Line {n} says {words}end") for n in range(70)))
    assert backfill(machine, hindsight)["memory_unit_count"] == len(session.said)


def test_what_looks_like_an_attachment_is_kept(machine, hindsight, session):
    session.append(session.turn("it starts with ⟦hs-att:", "yes"), session.turn("and ends with ⟧"))
    assert said_in(backfill(machine, hindsight)["original_text"]) == session.said


def test_a_line_that_its_redaction_tears_is_held_once(machine, hindsight, session):
    machine.configure(redact={"allow": ["hunter"]})
    defense = {"enabled": True, "rules": [{"on": "sensitive_data", "action": "redact"}]}
    bank = f"/v1/default/banks/{hindsight.bank}"
    hindsight.http.put(bank, json={}).raise_for_status()
    hindsight.http.patch(f"{bank}/config", json={"updates": {"memory_defense": defense}})
    session.append(session.turn("use postgres://app:" + "hunter" + "@db/shop"))
    torn, _answer = backfill(machine, hindsight)["original_text"].split("\n")
    assert torn.endswith("[REDACTED:db_url_postgres]")


def test_scopes_that_a_patch_leaves_as_they_are_go_by_a_write(machine, hindsight, session):
    session.append(session.turn())
    assert backfill(machine, hindsight)["observation_scopes"]
    machine.configure(observationScopes=[["{agent}"]])  # which the session has none of
    assert machine.run("mark", "--session", session.id, "--tag", "topic:cart").code == 0
    [document] = hindsight.documents().values()
    assert "topic:cart" in document["tags"]
    assert not document["observation_scopes"]
