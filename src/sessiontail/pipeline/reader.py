"""Reads the files that changed, each session before those that may have copied it."""

import heapq
import os
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

from sessiontail.host.birth import birth_ns
from sessiontail.ledger import Ledger
from sessiontail.model import Document, document_id
from sessiontail.pipeline.claiming import claim_forgotten
from sessiontail.pipeline.gains import Tally
from sessiontail.pipeline.intake import Intake
from sessiontail.pipeline.nearby import Nearby
from sessiontail.pipeline.parsing import SLICE_BYTES
from sessiontail.pipeline.purging import purge
from sessiontail.pipeline.sources import Sources
from sessiontail.pipeline.surroundings import follow_wishes
from sessiontail.pipeline.survey import Survey
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile
from sessiontail.watch.sweep import Found, look_at

_UNDATED = "9999"  # sorts last
_DEEPEST_ANCESTRY = 100
_Age = tuple[str, int, int, str]  # when it was born, made and changed; then its path


class Reader:
    def __init__(self, ledger: Ledger, profile: Profile, sources: Sources) -> None:
        claim_forgotten(ledger, profile.choices)
        purge(ledger, profile.choices)
        follow_wishes(ledger, profile, ledger.documents)
        _rewind_lifted_exclusions(ledger, profile, ledger.documents.held())
        self._ledger, self._profile, self._sources = ledger, profile, sources
        self._intake = Intake(ledger, profile, sources.adapters)
        self._nearby = Nearby(sources)
        self._noticed: dict[str, Found] = {}
        self._waiting: dict[str, tuple[Found, Survey]] = {}
        self._oldest_first: list[_Age] = []
        self._by_session: defaultdict[str | None, list[str]] = defaultdict(list)
        self._grown: list[str] = []
        self._open: set[str] = set()

    @property
    def tally(self) -> Tally:
        return self._intake.tally

    def notice(self, files: Iterable[Found]) -> list[Found]:
        """Queue those that changed, and return them. `read` may be under way."""
        changed = {found.path: found for found in self._intake.changed(_firsts(files))}
        self._noticed |= changed
        return list(changed.values())

    def reconsider(self) -> None:
        """Queue the sessions that a file held back until it was mended or changed.

        One that has only vanished waits for a backfill or a new message: its whole folder may be
        on the way out.
        """
        held = [
            document
            for document in self._ledger.documents.held_by_wish()
            if all(os.path.lexists(wish.file) for wish in document.wishes if wish.file)
        ]
        changed = follow_wishes(self._ledger, self._profile, held)
        for number in _rewind_lifted_exclusions(self._ledger, self._profile, changed):
            self.notice(look_at(self._ledger.files.paths_of(number), self._sources.roots))

    def read(self) -> Iterator[int]:
        """Read all that was noticed, pausing often with the number of bytes that got done."""
        while self._noticed or self._waiting:
            yield from self._catch_up()
            if not self._waiting:
                continue
            born, _, _, path = heapq.heappop(self._oldest_first)
            if self._born_after(path, born):  # it has a later turn by now
                continue
            for size in self._read(path):
                yield size
                # A live session does not wait for a huge file, or for a year of history.
                yield from self._catch_up()
        self._intake.store()
        for table in (self._noticed, self._waiting):
            table.clear()  # a dictionary that was only emptied keeps its room
        self._oldest_first.clear()
        self._by_session.clear()
        self._nearby.forget_files()

    def _catch_up(self) -> Iterator[int]:
        while paths := self._noticed.keys() - self._open:
            for path in paths:
                self._enqueue(self._noticed.pop(path))
                yield 0
        if self._grown:
            while self._grown:
                yield from self._read(self._grown.pop())
            self._intake.store()

    def _enqueue(self, found: Found) -> None:
        if found.path in self._waiting and self._waiting[found.path][0] == found:
            return
        if not any(self._intake.changed([found])):
            return
        if not (what := self._intake.survey(found)):
            self._waiting.pop(found.path, None)
            return
        self._wait(found, what)
        self._by_session[what.session_id].append(found.path)
        if what.unread is not None and what.unread <= SLICE_BYTES:
            self._grown.append(found.path)

    def _wait(self, found: Found, what: Survey) -> None:
        self._waiting[found.path] = found, what
        heapq.heappush(self._oldest_first, _age(found, what))

    def _read(self, path: str) -> Iterator[int]:
        if path not in self._waiting:
            return
        found, what = self._waiting.pop(path)
        self._open.add(path)
        seen: set[str] = set()
        for piece in self._intake.read(found, what):
            relatives = piece.relatives() - seen if len(self._open) < _DEEPEST_ANCESTRY else set()
            seen |= relatives
            can_wait = piece.after_line == 0
            if born := (yield from self._read_relatives(relatives, what, can_wait)):
                self._wait(found, what._replace(born=born))
                break
            yield piece.size
        self._open.remove(path)

    def _read_relatives(
        self, session_ids: set[str], what: Survey, can_wait: bool
    ) -> Generator[int, None, str | None]:
        """Returns the birth of one that has to keep its turn, if any.

        A fork may bear the date of the history that it copied. Its parent must not go early
        with it: that one may itself have copied, without saying so, from a file in between.
        """
        for session_id in sorted(session_ids):
            for path in self._unread_files(what.adapter.name, session_id):
                while path in self._waiting:  # it may go back to wait for a parent of its own
                    is_its_own = self._waiting[path][1].session_id == session_id  # no subagent's
                    if can_wait and is_its_own and (born := self._born_after(path, what.born)):
                        return born
                    yield from self._read(path)
        return None

    def _born_after(self, path: str, other: str | None) -> str | None:
        """The birth of a file that still waits, if it is the later one."""
        born = self._waiting[path][1].born if path in self._waiting else None
        return born if born and other and born > other else None

    def _unread_files(self, harness: str, session_id: str) -> list[str]:
        """Also those that nobody has noticed: a writer may send no events, or lie outside PATH."""
        document = self._ledger.documents.find(document_id(harness, session_id))
        paths = self._ledger.files.paths_of(document.number) if document else []
        paths += self._by_session.get(session_id, ())  # what was just read may not be stored yet
        files = list(look_at(paths, [*self._sources.named, *self._sources.usual]))
        if session_id not in self._by_session:
            files += self._nearby.named_after(session_id)
        for found in files:
            if found.path not in self._open:
                self._enqueue(found)
        unread = {*self._by_session.get(session_id, ()), *(f.path for f in files)} - self._open
        waiting = [self._waiting[path] for path in unread if path in self._waiting]
        return [found.path for found, _ in sorted(waiting, key=lambda job: _age(*job))]


def _firsts(files: Iterable[Found]) -> Iterator[Found]:
    """Of two roots that hold a file, the earlier says what it is."""
    seen: set[str] = set()
    for found in files:
        if found.path not in seen:
            seen.add(found.path)
            yield found


def _rewind_lifted_exclusions(
    ledger: Ledger, profile: Profile, documents: Iterable[Document]
) -> list[int]:
    router = Router(profile, ledger.documents.find)
    lifted = [d.number for d in documents if d.held_count and not router.route(d).held]
    for number in lifted:
        with ledger.transaction():
            ledger.release(number)
    return lifted


def _age(found: Found, what: Survey) -> _Age:
    """The file's own times order a parent and a fork that say nothing to tell them apart."""
    changed = found.stamp.mtime_ns
    made = min(birth_ns(found.path) or changed, changed)  # a restored file keeps only `changed`
    return what.born or _UNDATED, made, changed, found.path
