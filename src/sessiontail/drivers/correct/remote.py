"""What only the server still knows, once the state is lost."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from sessiontail.flusher.flusher import connect
from sessiontail.hindsight.errors import ServerError
from sessiontail.hindsight.wire import Listed
from sessiontail.ledger import Ledger
from sessiontail.model import Document, document_id
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


def listings(
    ledger: Ledger, profile: Profile, documents: Iterable[Document]
) -> Iterator[tuple[str, Listed]]:
    """What is in these documents' banks of today, and in any that they may have left."""
    if not profile.server:
        return
    settings, router = profile.settings, Router(profile, ledger.documents.find)
    names = (settings.bank, *(rule.bank for rule in settings.rules))
    fixed = {name for name in names if name and "{" not in name}
    with connect(profile) as client:
        client.version()  # gives up on a silent server soonest
        for bank in sorted(fixed | {router.route(document).bank for document in documents}):
            yield from ((bank, listed) for listed in client.documents(bank))


def enrol_remote(ledger: Ledger, profile: Profile, named: Collection[str]) -> None:
    """Notes the banks that hold each session. Adds subagents, and sessions named in full.

    No wider selector reaches the server's own list: it also has other machines' sessions.
    """
    with suppress(ServerError), ledger.transaction():  # on a private copy, so nobody waits
        for bank, listed in listings(ledger, profile, ledger.documents.all()):
            if (theirs := _as_document(listed)) and (document := _enrol(ledger, theirs, named)):
                ledger.deliveries.note_place(document.number, profile.server or "", bank)


def _enrol(ledger: Ledger, theirs: Document, named: Collection[str]) -> Document | None:
    known = ledger.documents.find(theirs.id)
    if not known:
        is_named = theirs.id in named or theirs.id.partition(":")[2] in named
        return ledger.documents.add(theirs) if is_named or theirs.relation else None
    if theirs.relation and not known.relation and not known.started_at:  # it was only a name
        known.parent_id, known.relation = theirs.parent_id, theirs.relation
        ledger.documents.save(known)
    return known


def _as_document(listed: Listed) -> Document | None:
    """None for another tool's. Only its `agent:` tag tells a subagent from a fork."""
    facts = {kind: value for kind, _, value in (t.partition(":") for t in reversed(listed.tags))}
    harness, parent = facts.get("harness"), facts.get("parent")
    if not (harness and parent and listed.id.startswith(f"{harness}:")):
        return None
    is_subagent = "agent" in facts and document_id(harness, parent) != listed.id
    return Document(
        id=listed.id,
        harness=harness,
        session_id=facts.get("session", ""),
        parent_id=parent if is_subagent else None,
        relation="subagent" if is_subagent else None,
        agent=facts.get("agent"),
        cwd=facts.get("cwd"),
        project=facts.get("project"),
    )
