"""Searches the archive."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from sessiontail.drivers.look.sessions import Describer
from sessiontail.drivers.selection import Selection
from sessiontail.drivers.standing import standings
from sessiontail.ledger import Ledger
from sessiontail.ledger.query import Query
from sessiontail.ledger.search import ranked
from sessiontail.settings.profile import Profile

_SNIPPET_LENGTH = 130
_LEAD = 40  # characters before the first match


def search(
    ledger: Ledger, profile: Profile, text: str, selection: Selection
) -> Generator[dict[str, Any], None, None]:
    """The sessions that match, the best first. None that is held back, whenever it was archived."""
    describer = Describer(ledger, profile)
    documents = [d for d in selection.pick(ledger, ledger.documents.all()) if d.line_count]
    by_number = {document.number: document for document in documents}
    with closing(Query(text)) as query:
        for best, lines, _ in ranked(ledger.connection, query, documents):
            (standing,) = standings(ledger, profile, [by_number[best.document]])
            if standing.route.held:
                continue
            snippet, highlights = _snippet(query, best.text)
            yield describer.describe(standing) | {
                "matches": lines,
                "role": best.role,
                "timestamp": best.timestamp,
                "snippet": snippet,
                "highlights": highlights,
                "resume": describer.resume(standing.document),
            }


def _snippet(query: Query, text: str) -> tuple[str, list[tuple[int, int]]]:
    """The stretch with the most different terms, and where they are in it."""
    text = " ".join(text.split())
    spans = query.spans(text)

    def variety(start: int) -> int:
        reach = start + _SNIPPET_LENGTH - _LEAD
        return len({text[a:b].lower() for a, b in spans if start <= a < reach})

    first = max((start for start, _ in spans), key=variety, default=0)
    start = max(0, min(first - _LEAD, len(text) - _SNIPPET_LENGTH))
    if start and (gap := text.find(" ", start, first)) > 0:
        start = gap + 1
    end = start + _SNIPPET_LENGTH
    if end < len(text) and (gap := text.rfind(" ", end - _LEAD // 2, end)) > 0:
        end = gap
    before, after = "…" * (start > 0), "…" * (end < len(text))
    shift = len(before) - start
    inside = [(a + shift, min(b, end) + shift) for a, b in spans if start <= a < end]
    return before + text[start:end] + after, inside
