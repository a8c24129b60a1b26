"""Sessions recorded from the real harnesses, and what has to be retained of them.

`corpus/<harness>/<case>/step-N/` is the home folder after each command. Every scripted sentence
holds a marker, `mk_<kind><number>_<letters>`, and `expect.json` lists the session that said it.
"""

import json
import re
from collections import Counter
from functools import cached_property
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "corpus"
MARKER = re.compile(r"mk_[a-z]\d\d_[a-z]{4}")

# The other kinds: t thinking, c tool call, r tool result, s summary, p a subagent's prompt, and
# x injected text.
_SPEAKERS = {"u": "user", "a": "assistant", "b": "assistant"}  # b is a subagent's text


class Case:
    def __init__(self, folder):
        expect = json.loads((folder / "expect.json").read_text())
        self.folder, self.harness = folder, expect["harness"]
        self.name = f"{self.harness}/{folder.name}"
        self.lossy = expect.get("lossy", False)  # a later step erases something
        self.retired = expect.get("retired", False)  # only a backfill will meet its release
        self.sessions = {
            ":".join(filter(None, [self.harness, session["id"], session.get("agent")])): session
            for session in expect["sessions"]
        }

    @cached_property
    def steps(self):
        """Each step's files by name: side files first, then parents before their children."""
        ids = list(dict.fromkeys(session["id"] for session in self.sessions.values()))

        def order(name):
            session = max((n for n, id in enumerate(ids) if id[:8] in name), default=-1)
            session = max((n for n, id in enumerate(ids) if id in name), default=session)
            return name.endswith(".jsonl"), session, name.count("/"), name

        steps = sorted(self.folder.glob("step-*"), key=lambda step: int(step.name[5:]))
        return [dict(sorted(files_in(s).items(), key=lambda f: order(f[0]))) for s in steps]

    def check(self, documents, everything=False):
        """`everything` says that all optional content was switched on."""
        assert documents.keys() <= {id for id, session in self.sessions.items() if session["own"]}
        for id, session in self.sessions.items():
            if id in documents or _of_kinds(_SPEAKERS, session["own"]):
                _check_facts(session, documents[id])
                _check_lines(session["own"], documents[id].lines, everything)


def cases():
    return [Case(path.parent) for path in sorted(CORPUS.glob("*/*/expect.json"))]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def lay_out(home, before, after, pieces=lambda added: [added]):
    """Turn one step into the next as a harness would, pausing after each piece that it appends."""
    for name, data in after.items():
        path, old = home / name, before.get(name, b"")
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jsonl") and data.startswith(old) and data != old:
            for piece in pieces(data[len(old) :]):
                with path.open("ab") as file:
                    file.write(piece)
                yield path
        elif data != before.get(name):
            draft = path.with_name(f"{path.name}.tmp")
            draft.write_bytes(data)
            draft.replace(path)
    for name in before.keys() - after.keys():
        (home / name).unlink()


def _check_facts(session, document):
    if session.get("cwd"):
        assert document.cwd == session["cwd"]
    if session.get("parent") and (session.get("names_parent", True) or document.parent):
        assert document.parent == session["parent"]


def _check_lines(own, lines, everything):
    found = [(line.role, marker) for line in lines for marker in MARKER.findall(line.content)]
    # A subagent's answer is also its parent's tool result.
    spoken = [m for role, m in found if _SPEAKERS.get(m[3]) == role and (m[3] != "b" or m in own)]
    assert spoken == _of_kinds(_SPEAKERS, own)
    assert not [m for role, m in found if role == "user" and m[3] not in "uc"]
    markers = [marker for _, marker in found]
    assert not _of_kinds("x" if everything else "xtrs", markers)
    assert set(_of_kinds("ptcrs" if everything else "p", own)) <= set(markers)
    assert set(_of_kinds("tcrs" if everything else "uabc", markers)) <= set(own)
    times = Counter(_of_kinds("tcps", markers))
    assert not [marker for marker, n in times.items() if n > max(1, own.count(marker))]


def _of_kinds(kinds, markers):
    return [marker for marker in markers if marker[3] in kinds]
