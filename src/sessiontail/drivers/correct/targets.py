"""What `mark`, `forget`, `restore` and `resend` share: which sessions, and where they went."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from sessiontail.drivers.correct.remote import enrol_remote, listings
from sessiontail.drivers.delivering import await_errands
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.selection import Selection, with_subagents
from sessiontail.hindsight.errors import ServerError
from sessiontail.ledger import Ledger, scratch_ledger
from sessiontail.model import Document
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile
from sessiontail.settings.schema import Hindsight


class Waiting(NamedTuple):
    """An errand that stays in the queue."""

    document_id: str
    server: str
    bank: str
    reason: str | None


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


def run_errands(
    ledger: Ledger, profile: Profile, documents: Sequence[Document], progress: Progress
) -> list[Waiting]:
    """On each server where these documents have any."""
    ids = {document.number: document.id for document in documents}
    rows = [row for number in ids for row in ledger.deliveries.of(number) if row.errand]
    # A server that the settings no longer name only gets deletions.
    servers = {row.server for row in rows if row.errand == "erase" or row.server == profile.server}
    waiting = []
    for server in sorted(servers, key=lambda server: server != profile.server):
        with progress("Waiting", len(documents)) as advance:
            trouble = await_errands(ledger, _for_server(profile, server), documents, advance)
        waiting += [
            Waiting(ids[row.document], server, row.bank, trouble or row.reason)
            for row in ledger.deliveries.to(server)
            if row.errand and row.document in ids
        ]
    return waiting


def _for_server(profile: Profile, server: str) -> Profile:
    """The key is for the server that the settings name, and goes to no other."""
    if server == profile.server:
        return profile
    settings = profile.settings.model_copy(update={"hindsight": Hindsight(url=server)})
    return dataclasses.replace(profile, settings=settings)
