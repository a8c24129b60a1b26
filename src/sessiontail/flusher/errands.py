"""Deletes a document, has it extracted again, or changes its tags and context.

Each step starts from the server's own list of what it is doing to the document. That also shows
the operations of a lost state, and one whose answer was lost.

Unlike a delivery, an errand waits while the key may not list or erase operations. It would take an
old one for its own, or call a document deleted whose text is still there.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import structlog

from sessiontail.flusher import schedule
from sessiontail.flusher.reconcile import IncomparableError
from sessiontail.flusher.rewriting import Rewriter
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import RejectedError
from sessiontail.hindsight.wire import Task
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery, Key
from sessiontail.model import Document
from sessiontail.settings.profile import Profile

log = structlog.get_logger()


class Runner:
    def __init__(
        self, ledger: Ledger, profile: Profile, client: Client, clock: Callable[[], float]
    ) -> None:
        self._ledger, self._client, self._clock = ledger, client, clock
        self._flush = profile.settings.flush
        self._rewriter = Rewriter(ledger, profile, client, clock)
        self._tasks: dict[str, defaultdict[str | None, list[Task]]] = {}  # by bank and document
        self._looked_at: dict[Key, tuple[float, float]] = {}  # first and last

    def due(self, errands: Sequence[Delivery], most: float) -> Iterator[Delivery]:
        """The errands to run in one round. At most `most` keep the server busy."""
        self._tasks.clear()
        now = self._clock()
        self._looked_at = {d.key: times for d in errands if (times := self._looked_at.get(d.key))}
        room = most - sum(delivery.has_begun_errand for delivery in errands)
        for delivery in errands:
            first, last = self._looked_at.get(delivery.key, (now, 0))
            rests = abs(now - last) < schedule.poll_pause(first, now)
            if rests or not schedule.due(delivery, self._flush, now):
                continue
            if delivery.errand == "redo" and not delivery.has_begun_errand:
                if room <= 0:
                    continue
                room -= 1
            yield delivery

    def run(self, delivery: Delivery) -> None:
        now = self._clock()
        self._looked_at[delivery.key] = self._looked_at.get(delivery.key, (now, now))[0], now
        delivery = self._ledger.deliveries.get(*delivery.key)  # a command may have changed it
        document = self._ledger.documents.get(delivery.document)
        try:
            self._step(delivery, document, self._tasks_of(delivery.bank)[document.id])
        except (RejectedError, IncomparableError) as error:
            self._fail(delivery, document, str(error))

    def _step(self, delivery: Delivery, document: Document, tasks: Sequence[Task]) -> None:
        ids = [task.id for task in tasks]
        if running := [task for task in tasks if task.is_running]:
            # A document that is deleted under a running operation comes back.
            for task in running:
                if schedule.has_hung(task.moved_at, document.line_count, self._clock()):
                    self._client.cancel(delivery.bank, task.id)
        elif delivery.errand == "erase":
            self._client.delete_document(delivery.bank, document.id)
            self._client.erase_operations(delivery.bank, ids)
            self._finish_erasing(delivery, document)
        elif delivery.has_begun_errand and tasks:
            self._conclude(delivery, document, tasks)
            self._client.erase_operations(delivery.bank, ids)
        else:
            self._client.erase_operations(delivery.bank, ids)  # so the next one is this errand's
            self._rewriter.begin(delivery, document)

    def _conclude(self, delivery: Delivery, document: Document, tasks: Sequence[Task]) -> None:
        if failed := [task for task in tasks if task.status != "completed"]:
            cause = self._client.quote(failed[0].error_message or failed[0].status)
            self._fail(delivery, document, f"processing failed: {cause}")
        elif not self._rewriter.confirm(delivery, document):
            self._fail(delivery, document, "the server reported it done, but does not hold it")

    def _finish_erasing(self, delivery: Delivery, document: Document) -> None:
        with self._ledger.transaction():
            self._ledger.errands.note_erased(delivery)
            self._ledger.errands.finish(delivery)
        log.info("deleted", document=document.id, bank=delivery.bank)

    def _fail(self, delivery: Delivery, document: Document, reason: str) -> None:
        log.warning("not changed on the server yet", document=document.id, reason=reason)
        retry_at = self._clock() + schedule.document_pause(delivery.failures + 1, random.random())
        with self._ledger.transaction():
            self._ledger.deliveries.fail(delivery, reason, retry_at, park=False)
            self._ledger.errands.begin_again(delivery)

    def _tasks_of(self, bank: str) -> defaultdict[str | None, list[Task]]:
        if bank not in self._tasks:
            tasks = defaultdict(list)
            for task in self._client.tasks(bank):
                tasks[task.document_id].append(task)
            self._tasks[bank] = tasks
        return self._tasks[bank]
