"""Tells old history from what was said since `watch` first met a folder."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from sessiontail.errors import UnreadableError
from sessiontail.harnesses.adapter import Adapter
from sessiontail.ledger import Ledger
from sessiontail.pipeline.survey import survey
from sessiontail.tail.database import last_change
from sessiontail.tail.kinds import is_packed
from sessiontail.tail.sqlite import is_database
from sessiontail.watch.sweep import Found, Root, is_within, sweep

_MTIME_SLACK = 2  # seconds; some file systems keep no finer time


class Baseline:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._watched = ledger.files.watched()

    def draw(self, roots: Iterable[Root], adapters: Mapping[str, Adapter]) -> None:
        """Note where the files of each new root end. What lies beyond is new."""
        new = list(filter(self._is_new, roots))
        if not new:
            return
        now, ends = time.time(), list(self._ends(new, adapters))
        with self._ledger.transaction():
            self._ledger.files.set_old_until(ends)
            for root in new:
                self._ledger.files.start_watching(_place(root), now)
                self._ledger.files.start_watching(_identity(root), now)
        self._watched = self._ledger.files.watched()

    def old_until(self, found: Found, noted_end: int) -> float:
        since = self._since(found)
        if since is None:
            return math.inf
        # An old file that was moved or copied in keeps its time.
        if found.stamp.mtime_ns / 1e9 < since - _MTIME_SLACK or found.stamp.size == noted_end:
            return _end_when_found(found)
        return noted_end

    def follow_shrinking(self, found: Found, noted_end: int) -> None:
        """What is written next will lie where old messages did."""
        if found.stamp.size < noted_end and not is_database(found.path):
            self.move_end(found.path, found.stamp.size)

    def move_end(self, path: str, end: int) -> None:
        with self._ledger.transaction():
            self._ledger.files.set_old_until([(path, end)])

    def _is_new(self, root: Root) -> bool:
        if _is_choosy(root):
            return _identity(root) not in self._watched
        return self._since(root) is None

    def _ends(
        self, roots: list[Root], adapters: Mapping[str, Adapter]
    ) -> Iterator[tuple[str, int]]:
        for root in roots:
            for found in sweep([root]):
                is_unread = _is_choosy(root) and not self._ledger.files.get(found.path).reader
                if is_unread or self._since(found) is None:
                    with suppress(OSError):
                        yield found.path, _end(found, adapters)

    def _since(self, what: Root | Found) -> float | None:
        path, watched = _place(what), self._watched.items()
        return min((since for root, since in watched if is_within(path, root)), default=None)


def _is_choosy(root: Root) -> bool:
    """It takes only some of what lies in its folder, so it stands in for no other root."""
    return bool(root.glob or root.format)


def _place(what: Root | Found) -> str:
    """Files that are given a format have a history of their own, even in a watched folder."""
    return f"{what.format}:{what.path}" if what.format else what.path


def _identity(root: Root) -> str:
    return f"{_place(root)}/{root.glob.pattern}" if root.glob else _place(root)


def _end_when_found(found: Found) -> float:
    """The file may have grown while it waited for its turn."""
    if is_packed(found.path):
        return math.inf
    return found.stamp.mtime_ns / 1e6 if is_database(found.path) else found.stamp.size


def _end(found: Found, adapters: Mapping[str, Adapter]) -> int:
    if not is_database(found.path):
        return found.stamp.size
    with suppress(UnreadableError):
        if (what := survey(found, adapters)) and what.adapter.rows:
            return last_change(found.path, what.adapter.rows)
    return int(time.time() * 1000)  # a database's positions are times
