"""Files are read so that each message is first met in the session that said it."""

import json
import random
import uuid

import pytest

from rig.archive import open_archive


def family(rng):
    """Claude Code sessions, each a fork of an earlier one, as pairs of id and records.

    `/branch` names the parent and bears its date. `--fork-session` has a date and names nobody.
    """
    sessions, histories, said = [], {}, {}
    for minute in range(8):
        id, now = str(uuid.UUID(int=rng.getrandbits(128))), f"2026-03-01T09:{minute:02}:00.000Z"
        parent = rng.choice(list(histories)[-2:]) if histories else None
        said[f"claude-code:{id}"] = [(role, f"{role} {minute}") for role in ("user", "assistant")]
        own = [
            {"type": role, "uuid": text, "timestamp": now, "message": {"content": text}}
            for role, text in said[f"claude-code:{id}"]
        ]
        opening, copies = [], histories.get(parent, [])
        histories[id] = copies + own
        if parent and rng.random() < 0.5:
            copies = [each | {"forkedFrom": {"sessionId": parent}} for each in copies]
        elif parent:
            opening = [{"type": "queue-operation", "operation": "dequeue", "timestamp": now}]
        where = {"sessionId": id, "parentUuid": None, "cwd": "/shop", "version": "2.1.39"}
        sessions.append((id, [where | each for each in opening + copies + own]))
    return sessions, said


@pytest.mark.parametrize("seed", range(30))
def test_forks_that_name_their_parent_and_forks_that_do_not_each_keep_their_own(machine, seed):
    rng = random.Random(seed)
    sessions, said = family(rng)
    (folder := machine.home / ".claude/projects/shop").mkdir(parents=True)
    for id, records in rng.sample(sessions, len(sessions)):
        (folder / f"{id}.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    with open_archive(machine) as archive:
        assert archive.read().said() == said
