"""Sessions that only the server still knows, once the state is lost and their files are gone."""

from collections.abc import Collection
from contextlib import suppress

from sessiontail.flusher.flusher import connect
from sessiontail.hindsight.errors import ServerError
from sessiontail.hindsight.wire import Listed
from sessiontail.ledger import Ledger
from sessiontail.model import Document, document_id
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


def enrol_remote(ledger: Ledger, profile: Profile, named: Collection[str]) -> None:
    """Adds subagents, and the sessions that are named in full, as documents with no text.

    No wider selector reaches the server's own list: it also has other machines' sessions.
    """
    if not profile.server:
        return
    with suppress(ServerError), connect(profile) as client:
        client.version()  # gives up on a silent server soonest
        for bank in _banks(ledger, profile):
            for document in filter(None, map(_as_document, client.documents(bank))):
                is_named = document.id in named or document.id.partition(":")[2] in named
                known = ledger.documents.find(document.id)
                if is_named or (document.relation and not (known and known.relation)):
                    _enrol(ledger, document, known, (client.url, bank))


def _enrol(
    ledger: Ledger, document: Document, known: Document | None, place: tuple[str, str]
) -> None:
    with ledger.transaction():
        if known and not known.started_at:  # only named so far, by a fork or a subagent
            known.parent_id, known.relation = document.parent_id, document.relation
            ledger.documents.save(known)
        ledger.deliveries.ask((known or ledger.documents.add(document)).number, *place, 0)


def _banks(ledger: Ledger, profile: Profile) -> list[str]:
    settings, router = profile.settings, Router(profile, ledger.documents.find)
    names = (settings.bank, *(rule.bank for rule in settings.rules))
    fixed = {name for name in names if name and "{" not in name}
    return sorted(fixed | {router.route(document).bank for document in ledger.documents.all()})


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
