"""Threads' names, which Codex appends to one index beside its session folders."""

from msgspec import Struct

from sessiontail.harnesses.adapter import SessionFile
from sessiontail.harnesses.decode import if_fits

FOLDERS = ("sessions", "archived_sessions")


class _Entry(Struct):
    id: str
    thread_name: str


def own_name(file: SessionFile, thread: str, parent: str | None) -> str | None:
    """The thread's latest name, unless it merely took over its parent's."""
    root = next((folder.parent for folder in file.path.parents if folder.name in FOLDERS), None)
    index = file.sidecar(root / "session_index.jsonl") if root else b""
    name = _latest(index, thread)
    return None if name and parent and name == _latest(index, parent) else name


def _latest(index: bytes, thread: str) -> str | None:
    end = len(index)
    while (found := index.rfind(f'"{thread}"'.encode(), 0, end)) >= 0:
        start, stop = index.rfind(b"\n", 0, found) + 1, index.find(b"\n", found)
        line = index[start:stop] if stop >= 0 else index[start:]
        entry = if_fits(line.decode("utf-8-sig", "replace"), _Entry)
        if entry and entry.id == thread:
            return entry.thread_name
        end = start
    return None
