"""Reads the session files, and works out what a backfill has to retain.

`backfill` does this on the ledger and `preview` on a copy, so the two cannot disagree.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from sessiontail.drivers.selection import Selection, within
from sessiontail.ledger import Ledger
from sessiontail.ledger.files import Reported
from sessiontail.model import Document
from sessiontail.pipeline.archiving import Counted, Tally
from sessiontail.pipeline.reader import Reader
from sessiontail.pipeline.sources import Sources
from sessiontail.policy import jsonl
from sessiontail.policy.content import redactor_for
from sessiontail.policy.item import retain_item, title_of
from sessiontail.policy.routing import Route, Router
from sessiontail.settings.profile import Profile
from sessiontail.watch.sweep import sweep

# Given a label and a total, gives a function to call with each amount that got done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Entry:
    document: Document
    route: Route
    title: str
    known: int  # lines that are retained already
    tokens: int
    llm_tokens: int

    @property
    def new(self) -> int:
        return self.document.line_count - self.known


@dataclass
class Backlog:
    files: int = 0
    entries: list[Entry] = field(default_factory=list)
    over_limit: int = 0  # sessions beyond --max-tokens
    up_to_date: int = 0
    excluded: dict[str, list[Document]] = field(default_factory=dict)  # by reason
    counts: Counter[Counted] = field(default_factory=Counter)
    problems: list[Reported] = field(default_factory=list)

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


def gather(ledger: Ledger, profile: Profile, scope: Scope, progress: Progress) -> Backlog:
    reader, found = Reader(ledger, profile, scope.sources), list(sweep(scope.sources.roots))
    changed = reader.notice(found)
    with progress("Reading", sum(file.stamp.size for file in changed)) as advance:
        for size in reader.read():
            advance(size)
    paths = {file.path for file in found}
    backlog = Backlog(files=len(paths))
    backlog.problems = [each for each in ledger.files.problems() if each.path in paths]
    _sort_out(backlog, ledger, profile, scope, reader.tally)
    return backlog


def item_of(entry: Entry, ledger: Ledger, profile: Profile) -> dict[str, Any]:
    """What is sent if the server holds what the ledger says it does."""
    append = profile.settings.hindsight.appends and entry.known > 0
    lines = ledger.lines.of(entry.document.number)[entry.known if append else 0 :]
    return retain_item(
        entry.document,
        [jsonl.encode(line) for line in lines],
        title=entry.title,
        append=append,
        route=entry.route,
        settings=profile.settings,
        redactor=redactor_for(profile),
    )


def _sort_out(
    backlog: Backlog, ledger: Ledger, profile: Profile, scope: Scope, tally: Tally
) -> None:
    router, server = Router(profile, ledger.documents.find), profile.server
    documents = within(ledger, scope.sources.named, ledger.documents.all())
    tokens = 0
    for document in scope.selection.pick(ledger, documents):
        route, counts = router.route(document), tally[document.number]
        backlog.counts += counts
        if not document.line_count and not document.held_count:
            continue
        if route.held:
            backlog.excluded.setdefault(route.held, []).append(document)
            continue
        known = document.line_count - counts["lines"]
        if server:
            known = ledger.deliveries.get(document.number, server, route.bank).delivered
        if known >= document.line_count:
            backlog.up_to_date += bool(document.line_count)
            continue
        lines = [jsonl.encode(line) for line in ledger.lines.of(document.number)]
        title = title_of(document, ledger.lines.opening(document.number))
        entry = Entry(
            document,
            route,
            title,
            known,
            jsonl.tokens(lines[known:]),
            jsonl.llm_tokens(lines, known),
        )
        tokens += entry.tokens
        if scope.max_tokens is not None and tokens > scope.max_tokens:
            backlog.over_limit += 1
        else:
            backlog.entries.append(entry)
