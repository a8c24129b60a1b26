"""What a rollout's headers say of its thread, and which of its lines are an ancestor's."""

from pathlib import PurePath

from msgspec import Struct

from sessiontail import timestamps
from sessiontail.harnesses.codex.records import Header
from sessiontail.harnesses.decode import UUID
from sessiontail.model import Parent, Session

_MOST_ANCESTORS = 16
_UPKEEP = {
    "guardian": "an approval review",
    "review": "a code review, whose findings are in its parent",
    "compact": "a compaction",
    "memory_consolidation": "Codex's own memory",
}


class Thread(Struct, omit_defaults=True):
    session: Session
    version: str | None = None
    ancestors: list[str] = []  # those whose lines it may have copied, the parent first
    first_own_ordinal: int = 0

    @property
    def is_subagent(self) -> bool:
        return self.session.parent is not None and self.session.parent.relation == "subagent"

    def descends_from(self, ancestor: str) -> None:
        if ancestor not in self.ancestors and len(self.ancestors) < _MOST_ANCESTORS:
            self.ancestors.append(ancestor)

    def author(self, turn: str | None, ordinal: object) -> str | None:
        """The thread that first held a line, if the file can tell."""
        if not self.ancestors:
            return self.session.id
        # Turn ids come first: a migration puts all of a subagent's lines below the ordinal.
        if turn and _is_timed(turn) and _is_timed(self.session.id):
            lineage = [self.session.id, *self.ancestors]
            return next((each for each in lineage if each[:13] <= turn[:13]), lineage[-1])
        if isinstance(ordinal, int) and self.first_own_ordinal:
            return self.ancestors[0] if ordinal < self.first_own_ordinal else self.session.id
        return None


def of(header: Header, path: PurePath) -> Thread:
    made_by = _at(header.source, "subagent") or _at(header.source, "internal")
    spawn = _at(made_by, "thread_spawn")
    parent = None
    if made_by and (spawner := _text(spawn, "parent_thread_id") or header.parent_thread_id):
        parent = Parent(spawner, "subagent")
    elif header.forked_from_id:
        parent = Parent(header.forked_from_id, "fork")
    time = timestamps.normal(header.timestamp)
    # After a revert the thread goes on in a new file, whose time is not the thread's start.
    continued = f"{header.id}_" in path.name or (header.history_base and not parent)
    session = Session(
        id=header.id,
        parent=parent,
        agent=_text(spawn, "agent_role") or _text(spawn, "agent_nickname"),
        cwd=header.cwd,
        started_at=None if continued else time,
        created_at=time if continued else None,
        upkeep=None if spawn else _upkeep(made_by, header.thread_source),
    )
    ancestors = [header.forked_from_id] if header.forked_from_id and not header.history_base else []
    ordinal = header.subagent_history_start_ordinal or 0
    return Thread(session, header.cli_version, ancestors, ordinal)


def named_by(path: PurePath) -> Thread | None:
    """The thread of a file whose header is damaged."""
    found = UUID.search(path.name)
    return Thread(Session(id=found[0])) if found else None


def _upkeep(made_by: object, thread_source: object) -> str | None:
    if made_by:
        return _UPKEEP.get(str(_at(made_by, "other") or made_by), "a task of Codex's own")
    return _UPKEEP["guardian"] if thread_source == "guardian_review" else None


def _is_timed(uuid: str) -> bool:
    """Version 7, whose first 13 characters are the millisecond of its making."""
    return uuid[14:15] == "7"


def _at(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else None


def _text(value: object, key: str) -> str | None:
    found = _at(value, key)
    return found if isinstance(found, str) else None
