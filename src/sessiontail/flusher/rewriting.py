"""Writes a document that has no new lines: to have it extracted again, or for its labels."""

import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

import structlog

from sessiontail.flusher.foreign import foreign_lines, merged, signs
from sessiontail.flusher.reconcile import compare
from sessiontail.flusher.relatives import deliverable
from sessiontail.flusher.titles import title_for
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.wire import Stored
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.ledger.errands import Redo
from sessiontail.model import Document
from sessiontail.pipeline.surroundings import follow_wishes
from sessiontail.policy import jsonl
from sessiontail.policy.content import redactor_for
from sessiontail.policy.item import retain_item
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile

log = structlog.get_logger()


class Rewriter:
    def __init__(
        self, ledger: Ledger, profile: Profile, client: Client, clock: Callable[[], float]
    ) -> None:
        self._ledger, self._client, self._clock = ledger, client, clock
        self._profile, self._redactor = profile, redactor_for(profile)
        self._router = Router(profile, ledger.documents.find)

    def begin(self, delivery: Delivery, document: Document) -> None:
        follow_wishes(self._ledger, self._profile, self._router.lineage(document))
        if self._router.route(document).destination != delivery.bank:
            self._finish(delivery)  # it was excluded meanwhile
        elif delivery.errand == "redo":
            self._redo(delivery, document)
        else:
            self._relabel(delivery, document)

    def confirm(self, delivery: Delivery, document: Document) -> bool:
        """After the server has completed what was begun. False if the document is not there."""
        if delivery.errand == "relabel":
            self._finish(delivery)
            return True
        if stored := self._client.document(delivery.bank, document.id):
            self._finish_redoing(delivery, document, delivery.sent, stored)
        return stored is not None

    def _redo(self, delivery: Delivery, document: Document) -> None:
        """A replace skips the chunks that are the same, and a reprocess after it would pay for
        the others twice. So a document that differs at all is deleted first."""
        client, bank = self._client, delivery.bank
        stored = client.document(bank, document.id)
        ours = deliverable(self._ledger, self._router, client, bank, document)
        if stored and stored.original_text is None:
            compare(ours, stored, delivery)  # refuses a version that we did not write
        redo = self._take_stock(delivery, document, stored)
        lines = merged([jsonl.encode(line) for line in ours.values()], redo.foreign)
        item = self._item(document, lines)
        with self._ledger.transaction():
            if self._ledger.deliveries.get(*delivery.key).errand_number != delivery.errand_number:
                return  # a command has had a newer word
            self._ledger.errands.remember(document.number, redo)
            self._ledger.errands.begin(delivery, document.line_count)
            self._ledger.spending.add(self._clock(), jsonl.tokens(lines), live=False)
        if stored and stored.original_text == item["content"] and stored.is_labelled_as(item):
            client.reprocess(bank, document.id)
            return
        client.delete_document(bank, document.id)
        if lines:
            client.retain(bank, item, str(uuid.uuid4()))
        else:
            self._finish_redoing(delivery, document, document.line_count, None)

    def _take_stock(self, delivery: Delivery, document: Document, stored: Stored | None) -> Redo:
        """Collects other machines' lines, also from the banks that the document leaves."""
        known = self._ledger.errands.recall(document.number)
        ours = known.ours | signs(self._ledger.lines.of(document.number))
        others = (self._client.document(d.bank, document.id) for d in self._other_banks(delivery))
        texts = (copy.original_text or "" for copy in (stored, *others) if copy)
        foreign = Counter[str]()
        for text in ("\n".join(known.foreign), *texts):
            foreign |= Counter(foreign_lines(text, ours, self._redactor))
        return Redo(ours, list(foreign.elements()))

    def _relabel(self, delivery: Delivery, document: Document) -> None:
        stored = self._client.document(delivery.bank, document.id)
        item = self._item(document, [stored.original_text or ""] if stored else [])
        # Only a write can change the context. Where one may be billed, that waits for the next.
        can_write = item["content"] and not self._profile.settings.hindsight.appends
        can_patch = stored and (stored.context == item["context"] or not can_write)
        if stored and can_patch and not stored.is_labelled_as(item):
            self._client.retag(delivery.bank, item)
            # That cannot clear the scopes, and on an old server it leaves them as they are.
            stored = self._client.document(delivery.bank, document.id)
        if not stored or stored.is_labelled_as(item) or not can_write:
            self._finish(delivery)
        else:
            with self._ledger.transaction():
                self._ledger.errands.begin(delivery, delivery.sent)
            self._client.retain(delivery.bank, item, str(uuid.uuid4()))

    def _finish_redoing(
        self, delivery: Delivery, document: Document, lines: int, stored: Stored | None
    ) -> None:
        errands = self._ledger.errands
        with self._ledger.transaction():
            if errands.finish(delivery):
                server_hash = stored.content_hash if stored else None
                self._ledger.deliveries.finish(delivery, lines, server_hash, self._clock())
                errands.discard(document.number)
                errands.relabel(delivery.key)  # it may have been marked on the way
                for row in self._other_banks(delivery):
                    errands.erase(row.key)
        log.info("resent", document=document.id, bank=delivery.bank)

    def _finish(self, delivery: Delivery) -> None:
        with self._ledger.transaction():
            self._ledger.errands.finish(delivery)

    def _other_banks(self, delivery: Delivery) -> list[Delivery]:
        rows = self._ledger.deliveries.of(delivery.document)
        return [row for row in rows if row.server == delivery.server and row.bank != delivery.bank]

    def _item(self, document: Document, lines: list[str]) -> dict[str, Any]:
        route, title = self._router.route(document), title_for(self._ledger, document)
        return retain_item(self._profile, document, route, title, lines, append=False)
