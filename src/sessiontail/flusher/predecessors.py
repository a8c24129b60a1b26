"""Keeps a message from being sent when another tool has put it in the bank under its own id.

Their documents are only ever read.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from sessiontail import timestamps
from sessiontail.flusher.reconcile import not_held_by
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.wire import Listed, Stored
from sessiontail.ledger import Ledger
from sessiontail.model import Document, Line
from sessiontail.peers import ids, transcripts

_CLOCK_SKEW = timedelta(minutes=5)


def retained_by_peers(
    ledger: Ledger, client: Client, bank: str, document: Document, lines: dict[int, Line]
) -> set[int]:
    """The indexes of the lines that are no newer than another tool's copy of the session."""
    covered = _covered(copies_by_peers(ledger, client, bank, document), lines)
    for ancestor in {line.ancestor for line in lines.values() if line.ancestor}:
        copies = {index: line for index, line in lines.items() if line.ancestor == ancestor}
        covered |= _covered(_copies(client, bank, [_key(ancestor)]), copies)
    if covered and (ours := client.document(bank, document.id)):
        # What we delivered before the other tool got that far stays in our document.
        newer = (line for index, line in lines.items() if index not in covered)
        return set(not_held_by(ours, newer, {index: lines[index] for index in sorted(covered)}))
    return covered


def copies_by_peers(
    ledger: Ledger, client: Client, bank: str, document: Document
) -> Iterator[Stored]:
    keys = [_key(document.id)]
    if document.harness in ids.PI_HARNESSES:
        keys += map(ids.file_key, ledger.files.paths_of(document.number))
    return _copies(client, bank, keys)


def _copies(client: Client, bank: str, keys: list[str]) -> Iterator[Stored]:
    names = client.catalogue.find(bank, _session_keys, keys)
    return filter(None, (client.document(bank, name) for name in names))


def _covered(copies: Iterable[Stored], lines: dict[int, Line]) -> set[int]:
    reach = max((_reach(copy, list(lines.values())) for copy in copies), default=0)
    return set(list(lines)[:reach])


def _reach(copy: Stored, lines: list[Line]) -> int:
    """A copy holds nothing said after it was written. Without its text, that is all we know."""
    written = timestamps.normal(copy.updated_at)
    if copy.original_text is None:
        return len(_until(written or "", lines))
    if written:
        lines = _until(timestamps.of(datetime.fromisoformat(written) + _CLOCK_SKEW), lines)
    return transcripts.reach(transcripts.turns_of(copy.original_text), lines)


def _until(moment: str, lines: list[Line]) -> list[Line]:
    return list(takewhile(lambda line: line.timestamp <= moment, lines))


def _session_keys(listed: Listed) -> Iterable[str]:
    return ids.session_keys(listed.id, listed.document_metadata or {})


def _key(document_id: str) -> str:
    """Not the session id, which a subagent may share with its parent."""
    return document_id.partition(":")[2]
