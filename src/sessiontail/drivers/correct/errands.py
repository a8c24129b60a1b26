"""Has the servers carry out what a correction has queued, and says what is left."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from sessiontail.drivers.delivering import await_errands
from sessiontail.drivers.progress import Progress
from sessiontail.ledger import Ledger
from sessiontail.model import Document
from sessiontail.settings.profile import Profile
from sessiontail.settings.schema import Hindsight


class Waiting(NamedTuple):
    """An errand that stays in the queue."""

    document_id: str
    server: str
    bank: str
    reason: str | None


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
