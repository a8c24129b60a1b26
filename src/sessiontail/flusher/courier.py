"""One document's delivery: compare, write it down, send, poll, confirm."""

import random
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog
from msgspec.structs import replace

from sessiontail.flusher import schedule
from sessiontail.flusher.portions import Portioner, UnaffordableError
from sessiontail.flusher.reconcile import Comparison, IncomparableError, compare, shortfall
from sessiontail.flusher.relatives import deliverable
from sessiontail.flusher.titles import title_for
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RefusedError, RejectedError
from sessiontail.hindsight.wire import Operation, Stored, Task
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Document, Line
from sessiontail.pipeline.surroundings import follow_wishes
from sessiontail.policy import jsonl
from sessiontail.policy.item import retain_item
from sessiontail.policy.routing import Route, Router
from sessiontail.settings.profile import Profile

log = structlog.get_logger()

_HOPELESS = 6  # failures that a rejection counts as, so that the next try is 17 minutes off or more


class Courier:
    def __init__(
        self, ledger: Ledger, profile: Profile, client: Client, clock: Callable[[], float]
    ) -> None:
        self._ledger, self._client, self._clock = ledger, client, clock
        self._appends = profile.settings.hindsight.appends
        self._profile, self._router = profile, Router(profile, ledger.documents.find)
        self._portioner = Portioner(ledger, profile.settings.flush, client, clock)
        self._failed_before: dict[str, set[str | None]] = {}  # document ids, by bank
        self.accepted: set[str | None] = set()  # operations that the server is known to have

    def send(self, delivery: Delivery, due: schedule.Due) -> None:
        document = self._ledger.documents.get(delivery.document)
        follow_wishes(self._ledger, self._profile, self._router.lineage(document))
        route = self._router.route(document)
        if route.destination != delivery.bank:
            self._reroute(delivery, route)
            return
        try:
            self._send(delivery, document, route, due)
        except (RejectedError, IncomparableError, UnaffordableError) as error:
            passing = isinstance(error, RejectedError) and error.status in (409, 500)
            self._fail(delivery, str(error), park=not passing)

    def follow_up(self, delivery: Delivery) -> None:
        assert delivery.operation
        operation = self._client.operation(delivery.bank, delivery.operation)
        if operation.is_unknown:  # the request was lost, or is still on its way
            self.send(delivery, schedule.Due.EVERYTHING)
        elif not operation.is_running:
            self.accepted.discard(delivery.operation)
            self._conclude(delivery, operation)
        elif not schedule.has_hung(delivery.sent_at, delivery.lines_in_flight, self._clock()):
            self.accepted.add(delivery.operation)
        elif self._is_under_way(delivery):
            self._write_down(delivery, delivery.operation, delivery.sent)
        else:
            # The children do the work: cancelling only their parent would not free the document.
            children = [child.operation_id for child in operation.children]
            for operation_id in [*children, delivery.operation]:
                self._client.cancel(delivery.bank, operation_id)
            self._tidy_up(delivery, children)
            self._fail(delivery, "the server never finished processing it")

    def _is_under_way(self, delivery: Delivery) -> bool:
        """Whether the server is making progress, on this document or on those ahead of it.

        What a dead worker left blocks every later write, whoever sent it, so that is cancelled.
        """
        name, now = self._ledger.documents.get(delivery.document).id, self._clock()
        taken = self._client.tasks(delivery.bank, "processing")
        hung = [t for t in taken if schedule.has_hung(t.moved_at, delivery.lines_in_flight, now)]
        blocking = [task for task in hung if task.document_id == name]
        for task in blocking:
            self._client.cancel(delivery.bank, task.id)
        return len(hung) < len(taken) and not blocking

    def _send(
        self, delivery: Delivery, document: Document, route: Route, due: schedule.Due
    ) -> None:
        ours, stored, found = self._compare(delivery, document)
        if stored and delivery.delivered_at is None and self._failed_unseen(delivery, document):
            with self._ledger.transaction():
                self._ledger.deliveries.doubt(delivery)
            delivery = replace(delivery, suspect=True)
        upto = delivery.sent if delivery.operation else document.line_count
        short = shortfall(ours, found, delivery, upto, appends=self._appends)
        if short is None:
            self._finish(delivery, upto, stored)
            return
        append = self._appends and not short.needs_replace and self._can_append(delivery, stored)
        new, tokens = list(short.new.values()), 0
        if not delivery.operation:  # a repeat was cut to size and counted the first time
            # A server that we append to may bill all that it is sent.
            again = short.kept if self._appends and not append else short.unconfirmed
            portion = self._portioner.cut(delivery, due, short.kept, new, again, append=append)
            if portion is None:
                return
            new, tokens = portion, jsonl.tokens([*again, *portion])
            upto = min(list(short.new)[len(new) :], default=upto)  # the first that has to wait
        lines = new if append else [*short.kept, *new]
        title = title_for(self._ledger, document)
        item = retain_item(self._profile, document, route, title, lines, append)
        self._submit(delivery, item, upto, tokens)
        log.debug("sent", document=document.id, lines=len(new), mode=item["update_mode"])

    def _failed_unseen(self, delivery: Delivery, document: Document) -> bool:
        """After a lost state, only the server knows that a write left text without its facts."""
        if (bank := delivery.bank) not in self._failed_before:
            self._failed_before[bank] = {task.document_id for task in self._failed_tasks(bank)}
        return document.id in self._failed_before[bank]

    def _failed_tasks(self, bank: str) -> list[Task]:
        with suppress(RefusedError):
            return self._client.tasks(bank, "failed")
        return []

    def _can_append(self, delivery: Delivery, stored: Stored | None) -> bool:
        """A document keeps its text for a while after its bank has stopped storing any."""
        has_text = bool(stored and stored.original_text)
        return has_text and self._client.config(delivery.bank).store_document_text

    def _submit(self, delivery: Delivery, item: dict[str, Any], upto: int, tokens: int) -> None:
        operation_id = delivery.operation or str(uuid.uuid4())
        now = self._write_down(delivery, operation_id, upto, tokens)
        try:
            self._client.retain(delivery.bank, item, operation_id)
        except RejectedError as error:
            # A 500 can come after it was queued, and a new id would then put two in flight.
            unsure = error.status == 500
            if not unsure or self._client.operation(delivery.bank, operation_id).is_unknown:
                with self._ledger.transaction():
                    self._ledger.spending.add(now, -tokens, live=not delivery.is_asked)
                raise
        self.accepted.add(operation_id)

    def _write_down(self, delivery: Delivery, operation: str, upto: int, tokens: int = 0) -> float:
        """Also starts the time after which the operation counts as hung, and returns it."""
        now = self._clock()
        with self._ledger.transaction():
            self._ledger.deliveries.start(delivery, operation, upto, now)
            self._ledger.spending.add(now, tokens, live=not delivery.is_asked)
        return now

    def _conclude(self, delivery: Delivery, operation: Operation) -> None:
        if operation.status != "failed":  # that record stays until its damage is made good
            self._tidy_up(delivery, [child.operation_id for child in operation.children])
        if operation.status != "completed":
            self._fail(delivery, f"processing failed: {self._client.quote(operation.error)}")
            return
        document = self._ledger.documents.get(delivery.document)
        if operation.result_metadata and operation.result_metadata.extraction_errors_count:
            log.warning("the server could not extract all of it; try resend", document=document.id)
        try:
            _, stored, found = self._compare(delivery, document)
        except IncomparableError:  # it redacts and stores no text, so its word is all there is
            self._finish(delivery, delivery.sent, self._client.document(delivery.bank, document.id))
            return
        if any(index < delivery.sent for index in found.missing):
            self._fail(delivery, "the server reported it done, but does not hold all of it")
        elif found.doubled and self._appends:
            self._fail(delivery, "the server applied an append twice")
        else:
            log.info("retained", document=document.id, bank=delivery.bank, lines=delivery.sent)
            self._finish(delivery, delivery.sent, stored)

    def _compare(
        self, delivery: Delivery, document: Document
    ) -> tuple[dict[int, Line], Stored | None, Comparison]:
        stored = self._client.document(delivery.bank, document.id)
        ours = deliverable(self._ledger, self._router, self._client, delivery.bank, document)
        return ours, stored, compare(ours, stored, delivery)

    def _tidy_up(self, delivery: Delivery, children: list[str]) -> None:
        """Their parent stays, and absorbs a repeat."""
        with suppress(RefusedError):  # a key that is confined to some tags may not, but can deliver
            self._client.erase_operations(delivery.bank, children)

    def _finish(self, delivery: Delivery, upto: int, stored: Stored | None) -> None:
        if stored and delivery.suspect:
            failed = self._failed_tasks(delivery.bank)
            self._tidy_up(delivery, [t.id for t in failed if t.document_id == stored.id])
        server_hash = stored.content_hash if stored else None
        with self._ledger.transaction():
            self._ledger.deliveries.finish(delivery, upto, server_hash, self._clock())

    def _fail(self, delivery: Delivery, reason: str, *, park: bool = False) -> None:
        name = self._ledger.documents.get(delivery.document).id
        log.warning("not retained yet; it stays queued", document=name, reason=reason)
        failures = delivery.failures + (_HOPELESS if park else 1)
        retry_at = self._clock() + schedule.document_pause(failures, random.random())
        with self._ledger.transaction():
            self._ledger.deliveries.fail(delivery, reason, retry_at, park=park)

    def _reroute(self, delivery: Delivery, route: Route) -> None:
        """The settings changed while it was queued."""
        deliveries = self._ledger.deliveries
        with self._ledger.transaction():
            deliveries.withdraw(delivery)
            if route.destination and delivery.live_since is not None:
                when = delivery.changed_at or self._clock()
                deliveries.note_activity(delivery.document, delivery.server, route.bank, when)
