"""Gives a session back the messages that a fork adopted, so that they are forgotten with it."""

from collections.abc import Sequence

from msgspec.structs import replace

from sessiontail.ledger import Ledger
from sessiontail.ledger.keys import Claim
from sessiontail.model import Document, Line


def hand_back(ledger: Ledger, ancestors: Sequence[Document]) -> dict[int, list[Line]]:
    """Within a transaction. Returns the lines that each fork has lost, by its number."""
    numbers = {document.id: document.number for document in ancestors}
    lost = {}
    for fork in ledger.lines.adopters(numbers):
        lines = ledger.lines.of(fork)
        lost[fork] = [line for line in lines if line.ancestor in numbers]
        _set_lines(ledger, fork, [line for line in lines if line.ancestor not in numbers])
        for id in {line.ancestor for line in lost[fork] if line.ancestor}:
            own = [replace(line, ancestor=None) for line in lines if line.ancestor == id]
            _set_lines(ledger, numbers[id], ledger.lines.of(numbers[id]) + own)
            ledger.keys.save({line.key: Claim(numbers[id], archived=True) for line in own})
    return lost


def _set_lines(ledger: Ledger, number: int, lines: Sequence[Line]) -> None:
    document = ledger.documents.get(number)
    document.line_count = len(lines)
    if lines:
        document.started_at = document.started_at or lines[0].timestamp
        document.last_at = max(document.last_at or "", lines[-1].timestamp)
    ledger.documents.save(document)
    ledger.lines.remove(number)
    ledger.lines.add({number: lines})
    ledger.deliveries.lose_count(number, len(lines))
