"""Where each session stands on its way to the server."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Document
from sessiontail.policy.routing import Route, Router
from sessiontail.settings.profile import Profile

State = Literal[
    "held", "archived", "awaiting_backfill", "queued", "in_flight", "parked", "retained"
]


class Standing(NamedTuple):
    document: Document
    route: Route
    state: State
    reason: str | None = None


def standings(
    ledger: Ledger, profile: Profile, documents: Iterable[Document]
) -> Iterator[Standing]:
    """Sessions with nothing of their own are left out."""
    router = Router(profile, ledger.documents.find)
    for document in documents:
        if not document.has_messages:
            continue
        route = router.route(document)
        if route.held:
            yield Standing(document, route, "held", route.held)
        elif not document.line_count:
            yield Standing(document, route, "awaiting_backfill")
        elif not profile.server:
            yield Standing(document, route, "archived")
        else:
            delivery = ledger.deliveries.get(document.number, profile.server, route.bank)
            yield Standing(document, route, _state(delivery, document), delivery.reason)


def _state(delivery: Delivery, document: Document) -> State:
    if delivery.operation:
        return "in_flight"
    if delivery.is_asked or delivery.live_since is not None:
        return "parked" if delivery.is_parked else "queued"
    return "retained" if delivery.delivered >= document.line_count else "awaiting_backfill"
