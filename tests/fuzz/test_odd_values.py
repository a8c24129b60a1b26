"""Well-formed files with hostile values, through the ledger and to the real server."""

import json

from rig.sessions import PiSession, said_in

ODD_NAMES = ["a\0b", "\x7f\x1b[2J\n", " ", "..", "a/chunks", "a/history", "?#%2F", "😀" * 900]
ODD_TIMES = [
    *("2026-02-30T25:61:61.000Z", "0000-00-00T00:00:00.000Z", "0001-01-01T00:00:00.000Z"),
    *("9999-12-31T23:59:59.999Z", "", -1e18),
]


def test_no_odd_value_keeps_a_message_from_the_server(machine, hindsight):
    noise = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(2000))  # defeats compression
    headers = [
        *({"id": name} for name in [*ODD_NAMES, noise, noise + "2"]),
        *({"cwd": cwd} for cwd in ["", "/a\0b", "/" + noise, "/a" * 2500, "C:\\", "/\ud83d"]),
        *({"timestamp": time} for time in ODD_TIMES),
        {"parentSession": "/a\0b/x_" + noise + ".jsonl"},
    ]
    sessions = [PiSession(machine.home, f"odd {number}") for number in range(len(headers))]
    for session, odd in zip(sessions, headers, strict=True):
        session.path.write_text(json.dumps(json.loads(session.header) | odd) + "\n")
        session.append(session.entry("session_info", name="a\0b"))
        session.append(session.turn(f"{session.name} \0\x7f\u2028 asks"))
    machine.connect(hindsight.url, hindsight.bank)

    result = machine.run("backfill", "--yes")

    assert result.code == 0, result.stderr
    held = [said_in(document["original_text"]) for document in hindsight.documents().values()]
    assert sorted(held) == sorted(session.said for session in sessions)
    assert machine.run("verify").code == 0
