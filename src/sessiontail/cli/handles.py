"""The short names that lists give to sessions."""

import shlex
from collections import Counter
from collections.abc import Iterable

from sessiontail.model import short_id


def handles(document_ids: Iterable[str]) -> dict[str, str]:
    """For each id, a part that tells it from the others, and that does not look like a flag."""
    shortest = {id: short_id(id) for id in document_ids}
    uses = Counter(shortest.values())
    return {
        id: short if uses[short] == 1 and not short.startswith("-") else _longer(id)
        for id, short in shortest.items()
    }


def session_option(document_id: str) -> str:
    """For a command that is printed to be pasted. The whole id, since a part may fit others."""
    return f"--session {shlex.quote(document_id)}"


def _longer(document_id: str) -> str:
    """Subagents of different sessions may have one name, so take in the end of the parent's id."""
    head, _, name = document_id.rpartition(":")
    return f"{short_id(head).lstrip('-')}:{name}" if ":" in head else document_id
