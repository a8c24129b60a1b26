"""`resend`: the archive made again under today's settings, and then the server's copy."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from sessiontail.drivers.correct.errands import Waiting, run_errands
from sessiontail.drivers.correct.targets import sent, trial
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.retain.backlog import Backlog, entry_of
from sessiontail.drivers.retain.inquiry import Inquiry
from sessiontail.drivers.selection import Selection
from sessiontail.flusher.flusher import connect
from sessiontail.flusher.foreign import signs
from sessiontail.ledger import Ledger, open_ledger
from sessiontail.model import Document
from sessiontail.pipeline.rebuilding import Rebuilder
from sessiontail.pipeline.sources import Sources
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


@dataclass
class Plan:
    ids: list[str]  # to rebuild
    changed: int  # of those, how many come out differently
    unsent: int = 0
    backlog: Backlog = field(default_factory=Backlog)  # to send, and excluded
    old_banks: dict[str, set[str]] = field(default_factory=dict)  # by id
    trouble: str | None = None  # why some of the unsent may have been sent after all


def plan_resending(profile: Profile, selection: Selection, progress: Progress) -> Plan:
    with (
        trial(profile, selection, progress) as (ledger, documents),
        connect(profile) if profile.server else nullcontext() as client,
    ):
        router, inquiry = Router(profile, ledger.documents.find), Inquiry(ledger, client)
        on_server, trouble = sent(ledger, profile, documents)
        plan = Plan([d.id for d in documents], _rebuild(ledger, profile, documents, (), progress))
        for number in (document.number for document in documents):
            document = ledger.documents.get(number)
            route = router.route(document)
            if route.held:
                plan.backlog.exclude(document, route.held)
            elif document.id in on_server:
                plan.old_banks[document.id] = on_server[document.id] - {route.bank}
                entry = entry_of(ledger, profile, inquiry, document, route, known=0)
                plan.backlog.entries.append(entry)
            else:
                plan.unsent += 1
                plan.trouble = trouble
        return plan


def resend(profile: Profile, plan: Plan, progress: Progress) -> tuple[int, list[Waiting]]:
    """Returns how many sessions the server has extracted again, and what stays queued."""
    agreed = {(entry.document.id, entry.route.bank) for entry in plan.backlog.entries}
    with open_ledger(profile.state) as ledger:
        read_files(ledger, profile, Sources(profile), progress)
        documents = list(filter(None, map(ledger.documents.find, plan.ids)))
        with ledger.transaction():  # after a lost state, these are news to the ledger
            for document in documents:
                for bank in plan.old_banks.get(document.id, ()):
                    ledger.deliveries.note_place(document.number, profile.server or "", bank)
        _rebuild(ledger, profile, documents, agreed, progress)
        ledger.scrub()
        waiting = run_errands(ledger, profile, documents, progress)
        ids = {document.number: document.id for document in documents}
        rows = ledger.deliveries.to(profile.server or "")
        done = (row for row in rows if row.delivered and row.errand != "redo")
        return sum((ids.get(row.document), row.bank) in agreed for row in done), waiting


def _rebuild(
    ledger: Ledger,
    profile: Profile,
    documents: Sequence[Document],
    agreed: Collection[tuple[str, str]],
    progress: Progress,
) -> int:
    """Queues those that were agreed on, by id and bank, and counts those that changed."""
    rebuilder, changed = Rebuilder(ledger, profile, documents), 0
    router = Router(profile, ledger.documents.find)
    with progress("Rebuilding", len(documents)) as advance:
        for document in documents:
            messages, bank = rebuilder.read(document), router.route(document).bank
            with ledger.transaction():
                before = rebuilder.rebuild(document.number, messages)
                changed += before != ledger.lines.of(document.number)
                if profile.server and (document.id, bank) in agreed:
                    ours = signs(before, ((said.keys[0], said.timestamp) for said in messages))
                    ledger.errands.redo((document.number, profile.server, bank), ours)
            advance(1)
    return changed
