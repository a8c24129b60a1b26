"""Makes a document's lines again under today's settings. Nothing else ever changes a line."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from sessiontail.errors import UnreadableError
from sessiontail.harnesses.adapter import Adapter
from sessiontail.ledger import Ledger
from sessiontail.ledger.keys import claim_on
from sessiontail.model import Document, Line, document_id
from sessiontail.pipeline.parsing import Slice, slices
from sessiontail.pipeline.sources import Sources
from sessiontail.pipeline.survey import session_file
from sessiontail.policy.content import keep, redactor_for
from sessiontail.policy.jsonl import split
from sessiontail.policy.redact import Redactor
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile
from sessiontail.tail.kinds import open_tail
from sessiontail.watch.sweep import Found, stamp_of


class Said(NamedTuple):
    """A message as its file has it now."""

    keys: list[int]
    timestamp: str
    lines: list[Line]  # none, if the settings leave it out


class Rebuilder:
    def __init__(self, ledger: Ledger, profile: Profile, documents: Collection[Document]) -> None:
        self._ledger, self._redactor = ledger, redactor_for(profile)
        self._adapters = Sources(profile).adapters
        router = Router(profile, ledger.documents.find)
        self._is_held = functools.cache(router.holds_back)
        routes = {document.number: (document, router.route(document)) for document in documents}
        # The archive of an excluded session is redacted again, but gains nothing from its files.
        self._wanted = {
            n: (d.id, route.content) for n, (d, route) in routes.items() if not route.held
        }
        self._in_file = functools.lru_cache(maxsize=4)(self._read)  # one may hold many sessions

    def read(self, document: Document) -> list[Said]:
        """Its archived messages, as far as its files still have them. This takes no lock."""
        paths = self._ledger.files.paths_of(document.number)
        if document.number not in self._wanted:
            return []
        return [said for path in paths for said in self._in_file(path)[document.number]]

    def rebuild(self, number: int, messages: Sequence[Said]) -> list[Line]:
        """Within a transaction. Returns the lines that the document had."""
        document, before = self._ledger.documents.get(number), self._ledger.lines.of(number)
        lines = rebuilt(before, messages, self._redactor)
        document.name = document.name and self._redactor.clean(document.name)
        document.wishes = tuple(
            replace(wish, context=wish.context and self._redactor.clean(wish.context))
            for wish in document.wishes
        )
        if lines != before:
            self._ledger.lines.remove(number)
            self._ledger.lines.add({number: lines})
        if len(lines) != len(before):
            self._ledger.deliveries.lose_count(number, len(lines))
        document.line_count = len(lines)
        self._ledger.documents.save(document)
        return before

    def _read(self, path: str) -> defaultdict[int, list[Said]]:
        found = defaultdict[int, list[Said]](list)
        adapter = self._adapters.get(self._ledger.files.get(path).harness or "")
        if not adapter or not (stamp := stamp_of(path)):
            return found
        results = any(content.tool_results for _, content in self._wanted.values())
        parser = adapter.parser(session_file(Found(path, stamp, None), results), None)
        with (
            suppress(OSError, UnreadableError),  # the archive stands in for the rest
            closing(open_tail(path, None, adapter.rows)) as tail,
        ):
            for piece in slices(tail, parser, math.inf, 0):
                for number, said in self._archived(piece, adapter):
                    found[number].append(said)
        return found

    def _archived(self, piece: Slice, adapter: Adapter) -> Iterator[tuple[int, Said]]:
        runs = piece.runs(adapter.name)
        claims = self._ledger.keys.claims([key for run in runs for key in run.keys])
        for _, copied_from, _, [message], keys in (s for run in runs for s in run.singles()):
            claim = claim_on(keys, claims)
            if not (claim and claim.archived and claim.document in self._wanted and message.parts):
                continue
            ancestor = copied_from and document_id(adapter.name, copied_from)
            if not self._is_held(ancestor):
                id, content = self._wanted[claim.document]
                adopted_from = None if ancestor == id else ancestor
                kept = keep([message], keys, adopted_from, content, self._redactor)
                yield claim.document, Said(keys, message.timestamp, kept.lines)


def rebuilt(archived: Sequence[Line], messages: Sequence[Said], redactor: Redactor) -> list[Line]:
    """The archive's order stands. A message that had no line follows the one before it."""
    old: dict[int, list[Line]] = {}
    for line in archived:
        old.setdefault(line.key, []).append(line)
    new: dict[int, list[Line]] = {}
    after = defaultdict[int | None, list[Line]](list)
    seen: set[int] = set()
    previous = None
    for keys, _, lines in messages:
        key = next((key for key in keys if key in old), None)
        if key is not None:
            # A copy may bear a new time, and the first one stands.
            first, previous = old[key][0], key
            same = {"key": key, "timestamp": first.timestamp, "ancestor": first.ancestor}
            new.setdefault(key, [replace(line, **same) for line in lines])
        elif seen.isdisjoint(keys):
            after[previous] += lines
        seen.update(keys)
    result = after[None]
    for key, lines in old.items():
        result += new[key] if key in new else _redacted(lines, redactor)
        result += after[key]
    return result


def _redacted(message: Sequence[Line], redactor: Redactor) -> Iterator[Line]:
    """A long text was cut into lines, perhaps in the middle of a secret."""
    for _, run in groupby(message, key=lambda line: line.role):
        lines = list(run)
        texts = [redactor.clean(line.content) for line in lines]
        whole = redactor.clean("".join(line.content for line in lines))
        for text in texts if "".join(texts) == whole else [whole]:
            yield from (replace(lines[0], content=piece) for piece in split(text))
