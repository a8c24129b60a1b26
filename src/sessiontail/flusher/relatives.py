"""Keeps adopted messages from being sent when a relative has them on the server already.

A fork adopts what it copied if its ancestor's file was never seen. After a lost state, or on
another machine, the ancestor or a sibling may have delivered those messages long ago.
"""

from collections.abc import Iterator

from sessiontail.flusher.predecessors import retained_by_peers
from sessiontail.flusher.reconcile import not_held_by
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.wire import Stored
from sessiontail.ledger import Ledger
from sessiontail.model import Document, Line, document_id
from sessiontail.policy.routing import Router


def deliverable(
    ledger: Ledger, router: Router, client: Client, bank: str, document: Document
) -> dict[int, Line]:
    """The document's lines that belong in its copy on the server, by index."""
    lines = router.permitted(ledger.lines.of(document.number)[: document.line_count])
    for index in retained_by_peers(ledger, client, bank, document, lines):
        del lines[index]
    copies = {index: line for index, line in lines.items() if line.ancestor}
    ancestors = {line.ancestor for line in copies.values() if line.ancestor}
    for relative in _relatives(client, bank, document, ancestors):
        ours = ledger.documents.find(relative.id)
        known = ledger.lines.of(ours.number) if ours else []
        copies = {index: copies[index] for index in not_held_by(relative, known, copies)}
        if not copies:
            break
    return {index: line for index, line in lines.items() if not line.ancestor or index in copies}


def _relatives(client: Client, bank: str, document: Document, start: set[str]) -> Iterator[Stored]:
    seen, ancestors = {document.id, *start}, sorted(start)
    for ancestor in ancestors:  # grows as it goes up the family
        tag = "parent:" + ancestor.removeprefix(f"{document.harness}:")
        children = [child.id for child in client.documents(bank, tag) if child.id not in seen]
        seen.update(children)
        for name in (ancestor, *children):
            if stored := client.document(bank, name):
                yield stored
                above = {
                    document_id(document.harness, each.removeprefix("parent:"))
                    for each in stored.tags
                    if each.startswith("parent:")
                }
                ancestors += sorted(above - seen)
                seen |= above
