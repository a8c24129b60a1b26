"""Finds a relative's files outside the paths that the user named."""

import os
from pathlib import PurePath

from sessiontail.pipeline.sources import Sources
from sessiontail.pipeline.survey import listing
from sessiontail.watch.sweep import Found, look_at, stamp_of, sweep


class Nearby:
    """Looks beside each named file, and in the usual folders."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._files: list[Found] | None = None
        self._sought: set[str] = set()

    def named_after(self, session_id: str) -> list[Found]:
        """Once for each session: from then on, the ledger knows its files."""
        if not self._sources.named or session_id in self._sought:
            return []
        self._sought.add(session_id)
        if self._files is None:
            self._files = self._look()
        return [found for found in self._files if _is_named_after(found.path, session_id)]

    def forget_files(self) -> None:
        self._files = None

    def _look(self) -> list[Found]:
        files = [root for root in self._sources.named if stamp_of(root.path)]
        folders = [root._replace(path=os.path.dirname(root.path)) for root in files]
        beside = (str(path) for root in folders for path in listing(PurePath(root.path)))
        return [*look_at(beside, folders), *sweep(self._sources.usual)]


def _is_named_after(path: str, session_id: str) -> bool:
    *folders, name = path.split(os.sep)
    return session_id in name or session_id in folders
