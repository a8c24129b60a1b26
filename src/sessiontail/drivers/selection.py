"""Selectors: they pick whole sessions, and mean the same in every command."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sessiontail.errors import SettingsError
from sessiontail.ledger import Ledger
from sessiontail.model import Document, short_id
from sessiontail.watch.sweep import Root

_MOST_CANDIDATES = 5


@dataclass(frozen=True)
class Selection:
    harnesses: Sequence[str] = ()
    projects: Sequence[str] = ()
    sessions: Sequence[str] = ()
    since: str | None = None
    until: str | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def pick(self, ledger: Ledger, documents: Iterable[Document]) -> list[Document]:
        named = (find_session(ledger, text) for text in self.sessions)
        numbers = {document.number for document in with_subagents(ledger, named)}
        return [
            document
            for document in documents
            if (not self.harnesses or document.harness in self.harnesses)
            and (not self.projects or document.project in self.projects)
            and (not self.sessions or document.number in numbers)
            and (not self.since or (document.last_at or "") >= self.since)
            and (not self.until or (document.last_at or "") <= self.until)
        ]


def within(ledger: Ledger, roots: Sequence[Root], documents: Iterable[Document]) -> list[Document]:
    """Those with a file under one of `roots`; all, if there is none."""
    return [
        document
        for document in documents
        if not roots
        or any(root.holds(p) for p in ledger.files.paths_of(document.number) for root in roots)
    ]


def find_session(ledger: Ledger, text: str) -> Document:
    """The session with `text` as its id, as its short id, or as a part that no other id has."""
    found = ledger.documents.with_id_holding(text)
    exact = [d for d in found if text in (d.id, d.id.partition(":")[2])]
    exact = exact or [d for d in found if text == short_id(d.id)]
    ids = {document.id for document in found}
    # A subagent's id may start with its parent's.
    found = exact or [d for d in found if d.id.rpartition(":")[0] not in ids]
    if not found:
        raise SettingsError(
            f"No session has {text!r} in its id. `sessiontail sessions` lists them."
        )
    if len(found) > 1:
        some = ", ".join(document.id for document in found[:_MOST_CANDIDATES])
        raise SettingsError(f"{len(found)} sessions have {text!r} in their id: {some}. Give more.")
    return found[0]


def with_subagents(ledger: Ledger, documents: Iterable[Document]) -> list[Document]:
    family = list(documents)
    seen = {document.number for document in family}
    for document in family:  # grows as it goes
        children = [
            each for each in ledger.documents.subagents(document) if each.number not in seen
        ]
        family += children
        seen.update(child.number for child in children)
    return family
