"""Takes the text of purged sessions out of the ledger. Their keys stay, so it never returns."""

from msgspec.structs import replace

from sessiontail.ledger import Ledger
from sessiontail.settings.choices import Choices


def purge(ledger: Ledger, choices: Choices) -> bool:
    """True if there was any. Each new reader does this too: a purge may have been cut short."""
    purged = (ledger.documents.find(id) for id, choice in choices.items() if choice.purged)
    numbers = [d.number for d in purged if d and (d.line_count or d.name)]
    for number in numbers:
        with ledger.transaction():
            document = ledger.documents.get(number)
            held = document.held_count + document.line_count
            bare = replace(document, name=None, wishes=(), line_count=0, held_count=held)
            ledger.documents.save(bare)
            ledger.lines.remove(number)
            ledger.errands.discard(number)
    if numbers:
        ledger.scrub()
    return bool(numbers)
