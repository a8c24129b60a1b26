"""A look at the start of a file: whose it is, and how early it has to be read."""

import functools
import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import PurePath
from typing import NamedTuple

from sessiontail.errors import UnreadableError, bugs_as_unreadable
from sessiontail.harnesses.adapter import Adapter, SessionFile
from sessiontail.harnesses.registry import detect
from sessiontail.pipeline.parsing import SLICE_BYTES, Slice, feed
from sessiontail.tail.base import Tail
from sessiontail.tail.kinds import open_tail
from sessiontail.timestamps import EPOCH, estimate
from sessiontail.watch.sweep import Found, Stamp, stamp_of

_HEAD_RECORDS = (8, 1000)  # a file may open with any amount of bookkeeping
_LARGEST_SIDECAR = 8 * 1024 * 1024


class Survey(NamedTuple):
    adapter: Adapter
    born: str | None
    session_id: str | None = None  # the id by which forks and subagents name this file's session
    unread: int | None = None  # bytes, of a file that was read to its end before and only grew
    cwd: str | None = None


@bugs_as_unreadable()
def survey(found: Found, adapters: Mapping[str, Adapter]) -> Survey | None:
    path = PurePath(found.path)
    adapter = adapters[found.format] if found.format else None
    with closing(open_tail(found.path)) as tail:
        records = _first_records(tail)
        head: list[bytes] = []
        for count in _HEAD_RECORDS:
            if adapter is None:
                head += itertools.islice(records, count - len(head))
                adapter = detect(adapters.values(), path, head)
        if adapter is None:
            return None
        if adapter.rows:  # it holds all of its sessions, in their order
            return Survey(adapter, EPOCH)
        parser, seen = adapter.parser(session_file(found), None), Slice(0)
        for record in itertools.chain(head, itertools.islice(records, _HEAD_RECORDS[-1])):
            feed(parser, record, seen, 0)
            if _birth(seen):
                break
        seen.take(parser.release())
    own = (session.id for session in reversed(seen.sessions) if not session.agent_id)
    cwd = next((session.cwd for session in seen.sessions if session.cwd), None)
    return Survey(adapter, _birth(seen), next(own, None), cwd=cwd)


def session_file(found: Found, wants_tool_results: bool = False) -> SessionFile:
    modified = estimate(found.stamp.mtime_ns / 1e9)
    return SessionFile(PurePath(found.path), sidecar, wants_tool_results, listing, modified)


def listing(folder: PurePath) -> list[PurePath]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def sidecar(path: PurePath) -> bytes:
    stamp = stamp_of(path)
    return _read_start(path, stamp) if stamp else b""


@functools.lru_cache(maxsize=4)
def _read_start(path: PurePath, stamp: Stamp) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(min(stamp.size, _LARGEST_SIDECAR))
    except OSError:
        return b""


def _first_records(tail: Tail) -> Iterator[bytes]:
    size = 0
    try:
        for record in filter(None, tail.records()):
            yield record
            if (size := size + len(record)) > SLICE_BYTES:
                return
    except UnreadableError:
        if not size:  # or else the full pass reports it
            raise
    if tail.unfinished:
        yield tail.unfinished


def _birth(seen: Slice) -> str | None:
    stated = (session.started_at or session.created_at for session in seen.sessions)
    return next(filter(None, stated), seen.messages[0].timestamp if seen.messages else None)
