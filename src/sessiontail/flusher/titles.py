"""An archived document's title, the same wherever it is shown or sent."""

from sessiontail.ledger import Ledger
from sessiontail.model import Document
from sessiontail.policy.item import title_of


def title_for(ledger: Ledger, document: Document) -> str:
    return title_of(document, ledger.lines.opening(document.number))
