"""A document as the server's retain item."""

import re
from pathlib import PureWindowsPath
from typing import Any

from sessiontail.model import Document
from sessiontail.policy.content import redactor_for, shorten
from sessiontail.policy.routing import Route
from sessiontail.settings.profile import Profile

_LONGEST_TITLE = 100
_LONGEST_TAG = 600  # characters; near 2,700 bytes the server's index fails


def title_of(document: Document, opening: str | None) -> str:
    title = document.name or opening or f"{document.harness} session"
    return _printable(shorten(title, _LONGEST_TITLE))


def retain_item(
    profile: Profile, document: Document, route: Route, title: str, lines: list[str], append: bool
) -> dict[str, Any]:
    """Every field is there every time: the server clears those that a later write leaves out."""
    redactor = redactor_for(profile)
    facts = {
        "harness": document.harness,
        "session": document.session_id,
        "parent": document.parent_id or document.session_id,
        "agent": document.agent,
        "cwd": document.cwd,
        "basedir": PureWindowsPath(document.cwd or "").name,  # splits at either kind of slash
        "project": document.project,
    }
    tags = {
        f"{{{kind}}}": f"{kind}:{_printable(redactor.clean(value))[:_LONGEST_TAG]}"
        for kind, value in facts.items()
        if value
    }
    scopes = profile.settings.observation_scopes
    context = "\n".join(filter(None, [title, route.context])).replace("\0", " ")
    return {
        "document_id": document.id,
        "content": "\n".join(lines),
        "update_mode": "append" if append else "replace",
        "timestamp": document.started_at,
        "context": redactor.clean(context),
        "tags": list(dict.fromkeys([*tags.values(), "store_method:auto", *route.tags])),
        "observation_scopes": scopes if isinstance(scopes, str) else _fill(scopes, tags),
    }


def _fill(scopes: list[list[str]], tags: dict[str, str]) -> list[list[str]] | None:
    """A scope that needs a tag which the session lacks is left out."""
    filled = [[tags.get(tag, tag) for tag in scope] for scope in scopes]
    return [scope for scope in filled if not any(tag.startswith("{") for tag in scope)] or None


def _printable(text: str) -> str:
    return re.sub(r"[\0-\x1f\x7f]", " ", text)
