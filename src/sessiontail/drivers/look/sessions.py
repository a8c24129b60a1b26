"""What there is to tell of each archived session: its title, its family, how to take it up."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sessiontail.drivers.standing import Standing
from sessiontail.flusher.titles import title_for
from sessiontail.ledger import Ledger
from sessiontail.model import Document
from sessiontail.pipeline.sources import Sources
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


class Describer:
    def __init__(self, ledger: Ledger, profile: Profile) -> None:
        self._ledger, self._adapters = ledger, Sources(profile).adapters
        self._router = Router(profile, ledger.documents.find)

    def describe(self, standing: Standing) -> dict[str, Any]:
        document, route = standing.document, standing.route
        return {
            "document_id": document.id,
            "harness": document.harness,
            "session_id": document.session_id,
            "parent": document.parent_document_id,
            "relation": document.relation,
            "agent": document.agent,
            "title": None if route.held else title_for(self._ledger, document),
            "project": document.project,
            "cwd": document.cwd,
            "started_at": document.started_at,
            "last_at": document.last_at,
            "messages": document.line_count,
            "bank": route.destination,
            "state": standing.state,
            "reason": standing.reason,
        }

    def resume(self, document: Document) -> str | None:
        """The harness's command for the session, or for the one that started a subagent.

        None once the harness has deleted its file.
        """
        *_, document = self._router.lineage(document)
        if document.relation == "subagent":  # its parent is not named, or names it in turn
            return None
        adapter = self._adapters.get(document.harness)
        paths = self._ledger.files.paths_of(document.number)
        if not adapter or not adapter.resume or not any(map(os.path.exists, paths)):
            return None
        return resume_command(adapter.resume, document.session_id, document.cwd)


def resume_command(template: str, session_id: str, cwd: str | None) -> str | None:
    """Safe to paste, though the id and the folder come from a file that anyone may have written."""
    if session_id.startswith("-") or not _is_quotable(session_id):
        return None
    command = template.replace("{id}", shlex.quote(session_id))
    if cwd and cwd.startswith("/") and _is_quotable(cwd):
        return f"cd {shlex.quote(cwd)} && {command}"
    return command


def in_families(standings: Sequence[Standing]) -> Iterator[tuple[int, Standing]]:
    """Each with its depth, and below its parent. A family stands where its first member stood."""
    by_id = {each.document.id: each for each in standings}
    children = defaultdict(list)
    for each in standings:
        children[each.document.parent_document_id].append(each)
    for each in standings:
        if each.document.id not in by_id:
            continue
        stack = [(0, _eldest(each, by_id))]
        while stack:
            depth, member = stack.pop()
            if by_id.pop(member.document.id, None):
                yield depth, member
                stack += [(depth + 1, child) for child in reversed(children[member.document.id])]


def _eldest(standing: Standing, by_id: dict[str, Standing]) -> Standing:
    seen = set()  # files may name each other as parent
    while (parent := standing.document.parent_document_id) in by_id and parent not in seen:
        seen.add(parent)
        standing = by_id[parent]
    return standing


def _is_quotable(text: str) -> bool:
    # Between single quotes, fish still gives a backslash a meaning.
    return text.isprintable() and "\\" not in text
