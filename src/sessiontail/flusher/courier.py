"""One document's delivery: compare, write it down, send, poll, confirm."""

import random
import time
import uuid
from collections.abc import Callable
from itertools import accumulate

import structlog

from sessiontail.flusher import schedule
from sessiontail.flusher.reconcile import Comparison, IncomparableError, compare, without_doubles
from sessiontail.flusher.relatives import deliverable
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RejectedError
from sessiontail.hindsight.wire import Operation, Stored
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Document, Line
from sessiontail.pipeline.surroundings import follow_wishes
from sessiontail.policy import jsonl
from sessiontail.policy.content import redactor_for
from sessiontail.policy.item import retain_item, title_of
from sessiontail.policy.routing import Route, Router
from sessiontail.settings.profile import Profile

log = structlog.get_logger()

_LARGEST_APPEND = 6000  # tokens; the server cuts a larger one into parts that can fail apart


class Courier:
    def __init__(
        self,
        ledger: Ledger,
        profile: Profile,
        client: Client,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._ledger, self._client, self._clock = ledger, client, clock
        self._settings, self._redactor = profile.settings, redactor_for(profile)
        self._profile, self._router = profile, Router(profile, ledger.documents.find)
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
        except (RejectedError, IncomparableError) as error:
            passing = isinstance(error, RejectedError) and error.status in (409, 500)
            self._fail(delivery, str(error), park=not passing)

    def follow_up(self, delivery: Delivery) -> None:
        assert delivery.operation
        operation = self._client.operation(delivery.bank, delivery.operation)
        if operation.status == "not_found":  # the request was lost, or is still on its way
            self.send(delivery, schedule.Due.EVERYTHING)
        elif not operation.is_running:
            self.accepted.discard(delivery.operation)
            self._conclude(delivery, operation)
        elif schedule.has_hung(delivery, self._clock()):
            # The children do the work: cancelling only their parent would not free the document.
            for operation_id in [*(c.operation_id for c in operation.children), delivery.operation]:
                self._client.cancel(delivery.bank, operation_id)
            self._erase_payloads(delivery, operation)
            self._fail(delivery, "the server never finished processing it")
        else:
            self.accepted.add(delivery.operation)

    def _send(
        self, delivery: Delivery, document: Document, route: Route, due: schedule.Due
    ) -> None:
        ours, stored, found = self._compare(delivery, document)
        upto = delivery.sent if delivery.operation else document.line_count
        missing = [index for index in found.missing if index < upto]
        # A failed operation can store its text and not its facts. Only a replace makes up for it.
        unconfirmed = sum(delivery.delivered <= index < upto for index in ours) > len(missing)
        appends = self._settings.hindsight.appends
        doubled = bool(found.doubled) and (appends or delivery.suspect)
        mend = doubled or (delivery.suspect and unconfirmed and bool(found.kept))
        if not missing and not mend:
            self._finish(delivery, upto, stored)
            return
        kept = (
            without_doubles(found.kept, map(jsonl.encode, ours.values())) if doubled else found.kept
        )
        append = appends and not mend and bool(stored and stored.original_text)
        new = [jsonl.encode(ours[index]) for index in missing]
        if not delivery.operation and new:
            new = self._portion(delivery, kept, new, due, append)
            if not new:
                return
            upto = missing[len(new)] if len(new) < len(missing) else upto
        item = retain_item(
            document,
            new if append else [*kept, *new],
            title=title_of(document, self._ledger.lines.opening(document.number)),
            append=append,
            route=route,
            settings=self._settings,
            redactor=self._redactor,
        )
        operation_id = delivery.operation or self._write_down(delivery, upto, jsonl.tokens(new))
        self._client.retain(delivery.bank, item, operation_id)
        self.accepted.add(operation_id)
        log.debug("sent", document=document.id, lines=len(new), mode=item["update_mode"])

    def _portion(
        self, delivery: Delivery, kept: list[str], new: list[str], due: schedule.Due, append: bool
    ) -> list[str]:
        """As many of the new lines as should go now."""
        now, limit = self._clock(), self._settings.flush.max_tokens_per_day
        if due is schedule.Due.WHOLE_CHUNKS:
            size = self._client.chunk_size(delivery.bank) or jsonl.CHUNK_SIZE
            new = new[: max(jsonl.chunk_starts([*kept, *new], size)[-1] - len(kept), 0)]
            with self._ledger.transaction():
                self._ledger.deliveries.wait_again(delivery, now)
        if append:
            new = _within(new, _LARGEST_APPEND)
        if new and not delivery.is_asked:
            new = _within(new, limit - self._ledger.spending.on(now).live_tokens)
            if not new:
                log.warning("flush.maxTokensPerDay is reached; the rest waits for tomorrow")
                with self._ledger.transaction():
                    self._ledger.spending.stop(now, limit)
        return new

    def _write_down(self, delivery: Delivery, upto: int, tokens: int) -> str:
        operation_id, now = str(uuid.uuid4()), self._clock()
        with self._ledger.transaction():
            self._ledger.deliveries.start(delivery, operation_id, upto, now)
            self._ledger.spending.add(now, tokens, live=not delivery.is_asked)
        return operation_id

    def _conclude(self, delivery: Delivery, operation: Operation) -> None:
        self._erase_payloads(delivery, operation)
        if operation.status != "completed":
            self._fail(delivery, f"processing failed: {self._client.quote(operation.error)}")
            return
        document = self._ledger.documents.get(delivery.document)
        try:
            _, stored, found = self._compare(delivery, document)
        except IncomparableError:  # it redacts and stores no text, so its word is all there is
            self._finish(delivery, delivery.sent, self._client.document(delivery.bank, document.id))
            return
        if any(index < delivery.sent for index in found.missing):
            self._fail(delivery, "the server reported it done, but does not hold all of it")
        elif found.doubled and self._settings.hindsight.appends:
            self._fail(delivery, "the server applied an append twice")
        else:
            log.info("retained", document=document.id, bank=delivery.bank, lines=delivery.sent)
            self._finish(delivery, delivery.sent, stored)

    def _compare(
        self, delivery: Delivery, document: Document
    ) -> tuple[dict[int, Line], Stored | None, Comparison]:
        stored = self._client.document(delivery.bank, document.id)
        ours = deliverable(self._ledger, self._client, delivery.bank, document)
        return ours, stored, compare(ours, stored, delivery)

    def _erase_payloads(self, delivery: Delivery, operation: Operation) -> None:
        """Each child keeps a copy of the text for ever. The parent stays, and absorbs a repeat."""
        for child in operation.children:
            self._client.erase_operation(delivery.bank, child.operation_id)

    def _finish(self, delivery: Delivery, upto: int, stored: Stored | None) -> None:
        server_hash = stored.content_hash if stored else None
        with self._ledger.transaction():
            self._ledger.deliveries.finish(delivery, upto, server_hash, self._clock())

    def _fail(self, delivery: Delivery, reason: str, *, park: bool = False) -> None:
        name = self._ledger.documents.get(delivery.document).id
        log.warning("not retained yet; it stays queued", document=name, reason=reason)
        failures = delivery.failures + (6 if park else 1)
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


def _within(lines: list[str], tokens: int) -> list[str]:
    totals = accumulate(jsonl.tokens([line]) for line in lines)
    return lines[: sum(total <= tokens for total in totals)]
