"""What `mark`, `forget`, `restore` and `resend` share: which sessions, and where they went."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from sessiontail.drivers.correct.remote import enrol_remote, listings
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.selection import Selection, with_subagents
from sessiontail.hindsight.errors import ServerError
from sessiontail.ledger import Ledger, scratch_ledger
from sessiontail.model import Document
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile


class Sent(NamedTuple):
    banks: dict[str, set[str]]  # by id, of the documents that went to the server
    trouble: str | None  # why there may be more


@contextmanager
def trial(
    profile: Profile, selection: Selection, progress: Progress, *, remote: bool = False
) -> Iterator[tuple[Ledger, list[Document]]]:
    """The selected sessions with their subagents, in a copy of the ledger that has read the files.

    So a session can be chosen before it was archived, and is not archived by being chosen.
    With `remote`, it also can when only the server has it.
    """
    with scratch_ledger(profile.state) as ledger:
        read_files(ledger, profile, Sources(profile), progress)
        if remote:
            enrol_remote(ledger, profile, selection.sessions)
        picked = selection.pick(ledger, ledger.documents.all())
        spoken = [d for d in picked if selection.sessions or d.has_messages]
        yield ledger, with_subagents(ledger, spoken)


def enrolled(ledger: Ledger, documents: Sequence[Document]) -> list[Document]:
    """The ledger's own rows for documents of a trial. One that is new to it comes with no text."""
    with ledger.transaction():
        return [
            ledger.documents.find(document.id)
            or ledger.documents.add(replace(document, name=None, line_count=0, held_count=0))
            for document in documents
        ]


def sent(ledger: Ledger, profile: Profile, documents: Sequence[Document]) -> Sent:
    """The ledger may have been lost, so the server is asked about those that it has no word of."""
    banks: dict[str, set[str]] = {}
    for document in documents:
        for row in ledger.deliveries.of(document.number):
            if row.server == profile.server and row.may_have_arrived:
                banks.setdefault(document.id, set()).add(row.bank)
    unknown = {document.id: document for document in documents if document.id not in banks}
    try:
        for bank, listed in listings(ledger, profile, unknown.values()) if unknown else ():
            if listed.id in unknown:
                banks.setdefault(listed.id, set()).add(bank)
    except ServerError as error:
        return Sent(banks, str(error))
    return Sent(banks, None)
