"""Works out what a backfill has to retain.

`backfill` does this on the ledger and `preview` on a copy, so the two cannot disagree.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.retain.inquiry import Inquiry
from sessiontail.drivers.selection import Selection, within
from sessiontail.flusher.titles import title_for
from sessiontail.hindsight.client import Client
from sessiontail.ledger import Ledger
from sessiontail.ledger.files import Reported
from sessiontail.model import Document
from sessiontail.pipeline.gains import Counted, Tally
from sessiontail.pipeline.sources import Sources
from sessiontail.policy import jsonl
from sessiontail.policy.item import retain_item
from sessiontail.policy.routing import Route, Router
from sessiontail.settings.profile import Profile

LARGER_CHUNKS = 12_000


@dataclass(frozen=True, kw_only=True)
class Entry:
    document: Document
    route: Route
    title: str
    known: int  # lines of the archive that are retained already
    lines: int  # that the server's copy will have
    new: int  # those of them that are still to be sent
    tokens: int
    llm_tokens: int
    saving: int  # of `llm_tokens`, if the bank's chunks were `LARGER_CHUNKS`
    spared_messages: int  # that another tool has retained
    spared_tokens: int


@dataclass
class Backlog:
    files: int = 0
    side_files: int = 0  # and empty ones
    entries: list[Entry] = field(default_factory=list)
    over_limit: int = 0  # sessions beyond --max-tokens
    up_to_date: int = 0
    by_peers: Counter[str] = field(default_factory=Counter)  # sessions, messages and tokens
    excluded: dict[str, list[Document]] = field(default_factory=dict)  # by reason
    counts: Counter[Counted] = field(default_factory=Counter)
    problems: list[Reported] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        if spared := entry.spared_messages:
            self.by_peers.update(sessions=1, messages=spared, tokens=entry.spared_tokens)
        if entry.lines:
            self.entries.append(entry)

    def exclude(self, document: Document, why: str) -> None:
        self.excluded.setdefault(why, []).append(document)

    def limit(self, max_tokens: int) -> None:
        """Keeps the first entries that fit."""
        totals = accumulate(entry.tokens for entry in self.entries)
        self.over_limit = sum(total > max_tokens for total in totals)
        del self.entries[len(self.entries) - self.over_limit :]

    def excluded_counts(self) -> dict[str, int]:
        return {why: len(documents) for why, documents in self.excluded.items()}

    def totals(self) -> dict[str, int]:
        return {
            "sessions": len(self.entries),
            "messages": sum(entry.new for entry in self.entries),
            "tokens": sum(entry.tokens for entry in self.entries),
            "llm_tokens": sum(entry.llm_tokens for entry in self.entries),
        }


@dataclass(frozen=True)
class Scope:
    sources: Sources
    selection: Selection
    max_tokens: int | None = None
    wants_entries: bool = True  # to size them, every new line has to be rendered


def gather(
    ledger: Ledger, profile: Profile, scope: Scope, progress: Progress, client: Client | None = None
) -> Backlog:
    """With a client, other tools' documents and each bank's chunk size are taken into account."""
    paths, tally = read_files(ledger, profile, scope.sources, progress)
    backlog = Backlog(files=len(paths))
    named = {root.path for root in scope.sources.named}
    backlog.problems = [each for each in ledger.files.problems(named) if each.path in paths]
    unlisted = paths - {each.path for each in backlog.problems}
    backlog.side_files = len(unlisted & ledger.files.passed_over())
    _sort_out(backlog, ledger, profile, scope, tally, Inquiry(ledger, client))
    if scope.max_tokens is not None:
        backlog.limit(scope.max_tokens)
    return backlog


def entry_of(
    ledger: Ledger, profile: Profile, inquiry: Inquiry, document: Document, route: Route, known: int
) -> Entry:
    """The size and the cost of sending all but the first `known` lines."""
    router = Router(profile, ledger.documents.find)
    archived = router.permitted(ledger.lines.of(document.number)[: document.line_count])
    theirs = inquiry.retained_by_peers(document, route.bank, archived)
    lines = [jsonl.encode(line) for n, line in archived.items() if n not in theirs]
    spared = [jsonl.encode(archived[n]) for n in theirs if n >= known]
    sent = sum(n < known for n in archived.keys() - theirs)
    size = inquiry.chunk_size(route.bank)
    cost = jsonl.llm_tokens(lines, sent, size)
    can_save = profile.server and size < LARGER_CHUNKS
    return Entry(
        document=document,
        route=route,
        title=title_for(ledger, document),
        known=known,
        lines=len(lines),
        new=len(lines) - sent,
        tokens=jsonl.tokens(lines[sent:]),
        llm_tokens=cost,
        # Under another size, the server extracts the whole document again.
        saving=cost - jsonl.llm_tokens(lines, 0, LARGER_CHUNKS) if can_save else 0,
        spared_messages=len(spared),
        spared_tokens=jsonl.tokens(spared),
    )


def item_of(entry: Entry, ledger: Ledger, profile: Profile) -> dict[str, Any]:
    """What is sent if the server holds what the ledger says it does."""
    append = profile.settings.hindsight.appends and entry.known > 0
    archived = ledger.lines.of(entry.document.number)
    permitted = Router(profile, ledger.documents.find).permitted(archived)
    lines = [jsonl.encode(line) for n, line in permitted.items() if n >= entry.known or not append]
    return retain_item(profile, entry.document, entry.route, entry.title, lines, append)


def _sort_out(
    backlog: Backlog, ledger: Ledger, profile: Profile, scope: Scope, tally: Tally, inquiry: Inquiry
) -> None:
    router, server = Router(profile, ledger.documents.find), profile.server
    documents = within(ledger, scope.sources.named, ledger.documents.all())
    for document in scope.selection.pick(ledger, documents):
        route, counts = router.route(document), tally[document.number]
        backlog.counts += counts
        if not document.has_messages:
            continue
        if route.held:
            backlog.exclude(document, route.held)
            continue
        known = document.line_count - counts["lines"]
        if server:
            known = ledger.deliveries.get(document.number, server, route.bank).delivered
        if known >= document.line_count:
            backlog.up_to_date += bool(document.line_count)
        elif scope.wants_entries:
            backlog.add(entry_of(ledger, profile, inquiry, document, route, known))
