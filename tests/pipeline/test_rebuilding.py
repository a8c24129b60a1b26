import shutil
from pathlib import Path

import pytest

from rig.sessions import PiSession
from rig.traces import in_state
from sessiontail.ledger import open_ledger
from sessiontail.model import Line
from sessiontail.pipeline.rebuilding import rebuilt
from sessiontail.policy.redact import Redactor

CORPUS = Path(__file__).parents[1] / "corpus"
CASES = sorted(f"{step.parents[1].name}/{step.parent.name}" for step in CORPUS.glob("*/*/step-1"))
EVERYTHING = {"thinking": True, "toolCalls": "full", "toolResults": True, "summaries": True}


def archive(machine):
    with open_ledger(machine.state) as ledger:
        return {d.id: ledger.lines.of(d.number) for d in ledger.documents.all() if d.line_count}


@pytest.mark.parametrize("case", CASES)
def test_a_rebuild_gives_what_a_first_reading_would(machine, case):
    shutil.copytree(max((CORPUS / case).glob("step-*")), machine.home, dirs_exist_ok=True)
    machine.json("backfill")
    usual = archive(machine)
    machine.configure(content=EVERYTHING)
    machine.json("resend", "--yes")
    full = archive(machine)

    shutil.rmtree(machine.state)
    machine.json("backfill")
    assert full == archive(machine)
    machine.configure()
    machine.json("resend", "--yes")
    assert archive(machine) == usual


def test_messages_that_a_file_has_lost_keep_their_place(machine):
    session = PiSession(machine.home)
    first, second, third = (session.turn() for _ in range(3))
    call = session.tool("ls", "cart.py")
    session.append(first, second, third, call)
    machine.json("backfill")
    session.path.write_bytes(session.header + third + call + first)
    machine.configure(content={"toolResults": True})
    machine.json("resend", "--yes")
    said = [(line.role, line.content) for line in archive(machine)[session.document_id]]
    assert said == [*session.said, ("tool", "bash(ls)"), ("tool", "bash returned: cart.py")]


def test_an_excluded_session_is_redacted_but_gains_nothing(machine):
    session = PiSession(machine.home)
    session.append(session.entry("session_info", name="on ACME-1234"))
    session.append(session.turn("use ACME-1234"), session.tool("ls", "unseen.py"))
    machine.json("backfill")
    machine.configure(
        rules=[{"match": {}, "retain": False}],
        content=EVERYTHING,
        redact={"patterns": ["ACME-[0-9]+"]},
    )
    assert machine.run("resend").code == 2
    assert "ACME-1234" in in_state(machine)
    machine.json("resend", "--yes")
    assert "ACME-1234" not in in_state(machine)
    assert "unseen.py" not in in_state(machine)


def test_a_secret_that_two_lines_share_is_cut():
    lines = [Line("user", text, "2026-03-01T09:00:00.000Z", 1) for text in ("a ACME-12", "34 b")]
    again = rebuilt(lines, [], Redactor(["ACME-[0-9]+"]))
    assert [line.content for line in again] == ["a [REDACTED:custom] b"]
    assert rebuilt(lines, [], Redactor()) == lines
