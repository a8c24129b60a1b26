"""An archived document's title and retain item, the same wherever it is shown or sent."""

from collections.abc import Sequence
from typing import Any

from sessiontail.ledger import Ledger
from sessiontail.model import Document
from sessiontail.policy.content import redactor_for
from sessiontail.policy.item import retain_item, title_of
from sessiontail.policy.routing import Route
from sessiontail.settings.profile import Profile


def title_for(ledger: Ledger, document: Document) -> str:
    return title_of(document, ledger.lines.opening(document.number))


def item_for(
    ledger: Ledger,
    profile: Profile,
    document: Document,
    route: Route,
    lines: Sequence[str],
    *,
    append: bool = False,
) -> dict[str, Any]:
    return retain_item(
        document,
        lines,
        title=title_for(ledger, document),
        append=append,
        route=route,
        settings=profile.settings,
        redactor=redactor_for(profile),
    )
