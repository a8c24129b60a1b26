"""docs/migrating.md, against the real server."""

from rig import peers
from rig.relay import BUSY
from rig.sessions import PiSession, said_in
from rig.waiting import wait_until


def retain(hindsight, *items):
    for item in items:
        route = f"/v1/default/banks/{hindsight.bank}/memories"
        hindsight.http.post(route, json={"items": [item], "async": True}).raise_for_status()
    return versions(hindsight.documents())


def versions(documents):
    return {id: (each["original_text"], each["updated_at"]) for id, each in documents.items()}


def sent(relay):
    return {item["document_id"]: said_in(item["content"]) for item in relay.items}


def started(machine, name):
    session = PiSession(machine.home, name)
    session.append(session.turn())
    return session


def test_nobody_pays_twice(machine, hindsight, relay):
    machine.connect(relay.url, hindsight.bank)
    sessions = [started(machine, peer.__name__) for peer in peers.ALL]
    finished = started(machine, "finished")
    copies = [peer(session) for peer, session in zip(peers.ALL, sessions, strict=True)]
    theirs = retain(hindsight, *copies, peers.plugin(finished))
    for session in sessions:
        session.append(session.turn())

    assert len(machine.json_lines("preview")) == 10
    assert relay.requests == []

    estimate = machine.run("backfill").stderr
    assert "Another tool has retained 20 messages of 10 sessions already" in estimate
    assert "18 new messages in 9 sessions" in estimate
    assert sum("/documents?" in request.path for request in relay.requests) == 1

    assert machine.run("backfill", "--yes").code == 0
    assert sent(relay) == {session.document_id: session.said[2:] for session in sessions}
    assert machine.json("status")["retained"] == 10
    assert machine.run("verify").code == 0
    assert theirs.items() <= versions(hindsight.documents()).items()


def test_no_route_sends_their_part_or_touches_their_document(machine, hindsight, relay):
    machine.connect(relay.url, hindsight.bank)
    machine.configure()
    session = started(machine, "resumed")
    theirs = retain(hindsight, peers.epimetheus(session))
    service = machine.watch()
    session.append(session.turn())
    wait_until(lambda: machine.json("status")["retained"])
    service.stop()

    chosen = "--session", session.id, "--yes"
    assert machine.run("resend", *chosen).code == 0
    assert machine.json("forget", *chosen)["other_tools"] == list(theirs)
    assert "2 new messages" in machine.run("restore", *chosen).stderr
    route = f"/v1/default/banks/{hindsight.bank}/documents/{session.document_id}"
    hindsight.http.delete(route).raise_for_status()
    assert machine.run("verify", "--repair", "--yes").code == 0

    assert all(said_in(item["content"]) == session.said[2:] for item in relay.items)
    after = versions(hindsight.documents())
    assert said_in(after.pop(session.document_id)[0]) == session.said[2:]
    assert after == theirs


def test_without_their_document_a_resend_sends_the_whole_session(machine, hindsight):
    machine.connect(hindsight.url, hindsight.bank)
    session = started(machine, "theirs")
    retain(hindsight, peers.omp(session))
    assert machine.json("backfill")["left_out"]["other_tools"]["messages"] == 2
    hindsight.http.delete(f"/v1/default/banks/{hindsight.bank}/documents/{session.id}")
    assert machine.run("resend", "--session", session.id, "--yes").code == 0
    assert said_in(hindsight.documents()[session.document_id]["original_text"]) == session.said


def test_nothing_is_sent_while_the_bank_cannot_be_listed(machine, hindsight, relay):
    machine.connect(relay.url, hindsight.bank)
    retain(hindsight, peers.omp(started(machine, "theirs")))
    relay.queue(r"GET .*/documents\?", BUSY, BUSY)
    assert machine.run("backfill", "--yes").code == 0
    assert relay.items == []
