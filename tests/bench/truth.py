"""Checks an archive against the `truth.json` of a made-up history."""

import json
import re
from itertools import zip_longest

from sessiontail.ledger import open_ledger

_MARKER = re.compile(r"mk_[a-z]\d\d_[a-z]{4}")
_ROLES = {"u": "user", "a": "assistant", "p": "delegator", "b": "assistant"}
# Every marker starts with this word, so a search for it must find every line that has one.
_UNINDEXED = """SELECT count(*) FROM lines WHERE content GLOB '*(mk_*'
    AND id NOT IN (SELECT rowid FROM search WHERE search MATCH 'mk')"""


class WrongArchiveError(Exception):
    pass


def sessions_in(home):
    return json.loads((home / "truth.json").read_text())["sessions"]


def check(home, state):
    """Each message is there once: in its own session, in order, in its role, and searchable."""
    with open_ledger(state, create=False) as ledger:
        documents = {each.id: each for each in ledger.documents.all() if each.line_count}
        for session in sessions_in(home):
            if not (document := documents.pop(session["document_id"], None)):
                raise WrongArchiveError(f"{session['document_id']} is missing.")
            found = [document.project, *_markers(ledger.lines.of(document.number))]
            wanted = [session["project"], *((each, _ROLES[each[3]]) for each in session["own"])]
            for has, needs in zip_longest(found, wanted):
                if has != needs:
                    raise WrongArchiveError(f"{document.id} has {has} in place of {needs}.")
        if documents:
            raise WrongArchiveError(f"{min(documents)} is no session of this history.")
        if unindexed := ledger.connection.execute(_UNINDEXED).fetchone()[0]:
            raise WrongArchiveError(f"A search misses {unindexed} lines.")


def _markers(lines):
    return [(marker, line.role) for line in lines for marker in _MARKER.findall(line.content)]
