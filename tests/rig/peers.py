"""A pi session as each of the other tools would put it in a bank: a retain item."""

import json
from datetime import UTC, datetime
from hashlib import sha256


def plugin(session):
    return _plugin(f"conversation:{session.id}", session, lambda entry: entry["timestamp"])


def plugin_import(session):
    """Where its reader has no times, it makes them up."""
    return _plugin(f"chat:{session.id}", session, lambda _: "2031-01-01T00:00:00.000Z")


def epimetheus(session):
    lines = [json.dumps(_slim(entry)) for entry in _entries(session)]
    return {"document_id": session.id, "content": "\n".join(lines), "tags": _family(session)}


def early_epimetheus(session):
    content = json.dumps([_slim(entry) for entry in _entries(session)])
    return {"document_id": f"session:{session.id}", "content": content}


def pi_hindsight(session, path=None):
    path, turns = str(path or session.path), _projected(session)
    runs = [json.dumps(turns[n : n + 2], indent=2) for n in range(0, len(turns), 2)]
    return {
        "document_id": f"pi-session:{sha256(path.encode()).hexdigest()[:16]}",
        "content": "\n".join(runs),
        "metadata": {"pi_session_file": path},
    }


def pi_hindsight_elsewhere(session):
    return pi_hindsight(session, f"/Users/me/.pi/agent/sessions/--shop--/{session.path.name}")


def pi_hindsight_import(session):
    chunk = "turns-12-bytes-80000:curated-turns-v1:chunk-0-0-3"
    content = {"source": "pi-session-import", "messages": _projected(session)}
    return {
        "document_id": f"pi-import:{session.id}:leaf:0a1b2c3d:{chunk}",
        "content": json.dumps(content, indent=2),
    }


def omp(session):
    return _omp(session.id, _entries(session), "[timestamp: {timestamp}]\n")


def omp_last_turn(session):
    return _omp(f"{session.id}-1772355600000", _entries(session)[-2:], "")


ALL = (
    *(plugin, plugin_import, epimetheus, early_epimetheus, omp, omp_last_turn),
    *(pi_hindsight, pi_hindsight_elsewhere, pi_hindsight_import),
)


def _entries(session):
    entries = map(json.loads, session.path.read_bytes().splitlines())
    return [entry for entry in entries if entry["type"] == "message"]


def _text(entry):
    return "\n".join(block["text"] for block in entry["message"]["content"] if "text" in block)


def _spoken(entries):
    return [e for e in entries if e["message"]["role"] != "toolResult" and _text(e)]


def _plugin(document_id, session, time_of):
    turns = [{"role": "system", "content": f"REF-ID: {document_id}"}] + [
        {"role": entry["message"]["role"], "content": _text(entry), "timestamp": time_of(entry)}
        for entry in _spoken(_entries(session))
    ]
    return {"document_id": document_id, "content": "\n".join(map(json.dumps, turns))}


def _slim(entry):
    message = {key: entry["message"][key] for key in ("role", "content")}
    return {"timestamp": entry["timestamp"], "message": message}


def _family(session):
    return [f"session:{session.id}", f"parent:{session.id}"]


def _projected(session):
    """Its time is from when the message began."""
    return [
        message | {"timestamp": datetime.fromtimestamp(began / 1000 + 0.25, UTC).isoformat()}
        for message in (entry["message"] for entry in _entries(session))
        for began in [message["timestamp"]]
    ]


def _omp(document_id, entries, stamp):
    turns = [
        f"[role: {role}]\n{stamp.format(**entry)}{_text(entry)}\n[{role}:end]"
        for entry in _spoken(entries)
        for role in [entry["message"]["role"]]
    ]
    return {"document_id": document_id, "content": "\n\n".join(turns)}
