"""The entry in which the epimetheus extension keeps the user's choices for a pi session."""

import msgspec

from sessiontail import timestamps
from sessiontail.harnesses.pi.entries import Entry
from sessiontail.model import Wish


class _Meta(msgspec.Struct, rename="camel"):
    retained: bool | None = None
    tags: tuple[str, ...] | None = None
    extra_context: str | None = None
    uses_project_config: bool | None = None


def epimetheus_wish(entry: Entry) -> Wish:
    """Each entry replaces the one before it, whole."""
    at = timestamps.normal(entry.timestamp) or ""
    try:
        meta = msgspec.json.decode(entry.data or b"{}", type=_Meta)
    except msgspec.ValidationError:
        why = "its epimetheus entry cannot be read; `mark --session ID --retain` sends it"
        return Wish(at=at, held=why)
    return Wish(
        at=at,
        held="not retained, as chosen in epimetheus" if meta.retained is False else None,
        tags=meta.tags or (),
        context=meta.extra_context,
        detached=meta.uses_project_config is False,
    )
