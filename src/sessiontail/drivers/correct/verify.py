"""The server's copies against the archive."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sessiontail.drivers.progress import Advance
from sessiontail.drivers.standing import Standing
from sessiontail.flusher.flusher import connect
from sessiontail.flusher.reconcile import IncomparableError, compare, text_hash
from sessiontail.flusher.relatives import deliverable
from sessiontail.hindsight.client import Client
from sessiontail.ledger import Ledger
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Document
from sessiontail.policy import jsonl
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


class Difference(NamedTuple):
    document: Document
    delivery: Delivery
    absent: bool = False
    missing: int = 0  # lines
    doubled: int = 0
    tokens: int = 0  # of the missing lines
    incomparable: str | None = None


@dataclass
class Findings:
    equal: int = 0
    extended: int = 0  # all ours is there, beside other lines or with the server's own redaction
    unsent: int = 0
    differences: list[Difference] = field(default_factory=list)


def verify(
    ledger: Ledger, profile: Profile, standings: Sequence[Standing], advance: Advance
) -> Findings:
    """Only what was delivered can be missing: sending the rest is a backfill's job."""
    findings, router = Findings(), Router(profile, ledger.documents.find)
    with connect(profile) as client:
        client.require_version()
        banks = {standing.route.bank for standing in standings}
        hashes = {bank: {d.id: d.content_hash for d in client.documents(bank)} for bank in banks}
        for document, route, state, *_ in standings:
            delivery = ledger.deliveries.get(document.number, client.url, route.bank)
            on_server = hashes[route.bank].get(document.id)
            if state == "in_flight" or not (delivery.delivered or on_server):
                findings.unsent += 1
            elif on_server in _fitting_hashes(ledger, document, delivery):
                findings.equal += 1
            elif difference := _difference(ledger, router, client, document, delivery):
                findings.differences.append(difference)
            else:
                findings.extended += 1
            advance(1)
    return findings


def doubt(ledger: Ledger, differences: Sequence[Difference]) -> list[Document]:
    """Forget that these were delivered, so that the next delivery mends them."""
    with ledger.transaction():
        for difference in differences:
            ledger.deliveries.doubt(difference.delivery)
    return [difference.document for difference in differences]


def _fitting_hashes(ledger: Ledger, document: Document, delivery: Delivery) -> set[str]:
    lines = [jsonl.encode(line) for line in ledger.lines.of(document.number)]
    return {text_hash(lines), text_hash(lines[: delivery.delivered])}


def _difference(
    ledger: Ledger, router: Router, client: Client, document: Document, delivery: Delivery
) -> Difference | None:
    stored = client.document(delivery.bank, document.id)
    ours = deliverable(ledger, router, client, delivery.bank, document)
    try:
        found = compare(ours, stored, delivery)
    except IncomparableError as error:
        return Difference(document, delivery, incomparable=str(error))
    # After a lost state, the ledger does not know how much was delivered.
    upto = delivery.delivered or document.line_count
    missing = [index for index in found.missing if index < upto]
    if not missing and not found.doubled:
        return None
    tokens = jsonl.tokens(jsonl.encode(ours[index]) for index in found.missing)
    return Difference(document, delivery, stored is None, len(missing), found.doubled, tokens)
