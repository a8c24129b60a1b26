"""Which harnesses have sessions on this machine, from the start of each file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from sessiontail.drivers.progress import Progress
from sessiontail.errors import UnreadableError
from sessiontail.harnesses.expiry import Expiry
from sessiontail.peers.settings.peer import Places
from sessiontail.pipeline.sources import Sources
from sessiontail.pipeline.survey import survey
from sessiontail.settings.profile import Invocation
from sessiontail.tail import sqlite
from sessiontail.watch.sweep import Found, sweep

_LONG_ENOUGH_DAYS = 366


@dataclass
class Census:
    places: Places
    sessions: dict[str, int] = field(default_factory=dict)  # by harness, the most first
    expiries: dict[str, Expiry] = field(default_factory=dict)  # of those that delete files soon


def take_census(invocation: Invocation, sources: Sources, progress: Progress) -> Census:
    files = list({found.path: found for found in sweep(sources.roots)}.values())
    ids: dict[str, set[str]] = defaultdict(set)
    folders: set[str] = set()
    with progress("Looking", len(files)) as advance:
        for found in files:
            with suppress(OSError, UnreadableError):  # reading it in full will report that
                for harness, session, cwd in _sessions_in(found, sources):
                    ids[harness].add(session)
                    folders.update([cwd] if cwd else [])
            advance(1)
    census = Census(Places(invocation.home, invocation.env, folders))
    for harness in sorted(ids, key=lambda harness: (-len(ids[harness]), harness)):
        census.sessions[harness] = len(ids[harness])
        ask = sources.adapters[harness].expiry
        expiry = ask(invocation.home, invocation.env) if ask else None
        if expiry and expiry.days < _LONG_ENOUGH_DAYS:
            census.expiries[harness] = expiry
    return census


def _sessions_in(found: Found, sources: Sources) -> Iterator[tuple[str, str, str | None]]:
    if not (seen := survey(found, sources.adapters)):
        return
    if rows := seen.adapter.rows:
        listed = sqlite.read(found.path, lambda db: db.execute(rows.sessions).fetchall())
        yield from ((seen.adapter.name, session, cwd) for session, cwd in listed)
    elif seen.born:
        yield seen.adapter.name, seen.session_id or found.path, seen.cwd
