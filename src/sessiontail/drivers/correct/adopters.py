"""Forks that adopted the messages of a session that is being forgotten."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sessiontail.flusher.flusher import connect
from sessiontail.flusher.reconcile import not_held_by
from sessiontail.hindsight.errors import ServerError
from sessiontail.ledger import Ledger
from sessiontail.model import Line
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


class Adopter(NamedTuple):
    document_id: str
    own: list[Line]
    adopted: list[Line]


def to_be_redone(
    ledger: Ledger, profile: Profile, adopters: Sequence[Adopter]
) -> Iterator[tuple[Adopter, str]]:
    """Those that may have taken what they adopted to the server, each with its bank."""
    router = Router(profile, ledger.documents.find)
    for adopter in adopters:
        document = ledger.documents.find(adopter.document_id)
        if profile.server and document and (bank := router.route(document).destination):
            delivery = ledger.deliveries.get(document.number, profile.server, bank)
            arrived = delivery.may_have_arrived
            with suppress(ServerError):
                arrived = bool(delivery.operation) or _has_copies(profile, bank, adopter)
            if arrived:
                yield adopter, bank


def _has_copies(profile: Profile, bank: str, adopter: Adopter) -> bool:
    with connect(profile) as client:
        stored = client.document(bank, adopter.document_id)
    if not stored or stored.original_text is None:
        return bool(stored)
    copies = dict(enumerate(adopter.adopted))
    return len(not_held_by(stored, adopter.own, copies)) < len(copies)
