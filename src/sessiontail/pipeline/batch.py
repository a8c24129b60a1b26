"""Slices that wait to be stored in one transaction.

Keys fall all over the ledger, so a commit for each file would write much of it again each time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from sessiontail.differ.runs import Run
from sessiontail.ledger import Ledger
from sessiontail.ledger.database import is_failure
from sessiontail.ledger.files import FileRow
from sessiontail.pipeline.archiving import Archiving
from sessiontail.pipeline.gains import Gains, Tally
from sessiontail.pipeline.parsing import Slice
from sessiontail.pipeline.reporting import log_problems, worth_logging
from sessiontail.pipeline.roster import Roster
from sessiontail.pipeline.surroundings import Surroundings
from sessiontail.pipeline.survey import Survey
from sessiontail.policy.content import redactor_for
from sessiontail.settings.profile import Profile
from sessiontail.watch.sweep import Found

BATCH_BYTES = 32 * 1024 * 1024  # for as much, other writers wait a fraction of a second
_MOST_SLICES = 200


class Parsed(NamedTuple):
    found: Found
    what: Survey
    row: FileRow  # the file's, as of this slice
    piece: Slice
    runs: list[Run]


class Batch:
    def __init__(
        self, ledger: Ledger, profile: Profile, give_up: Callable[[Found, Exception], None]
    ) -> None:
        """`give_up` is told of a file with a slice that cannot be stored."""
        self._give_up = give_up
        self._ledger, self._profile, self._redactor = ledger, profile, redactor_for(profile)
        self._waiting: list[Parsed] = []
        self._latest: dict[str, Parsed] = {}  # by path
        self._size = 0
        self.tally: Tally = defaultdict(Counter)

    @property
    def is_full(self) -> bool:
        return self._size >= BATCH_BYTES or len(self._waiting) >= _MOST_SLICES

    def holds(self, path: str) -> bool:
        return path in self._latest

    def completes(self, found: Found) -> bool:
        latest = self._latest.get(found.path)
        return latest is not None and latest.piece.is_last and latest.found.stamp == found.stamp

    def add(self, parsed: Parsed) -> None:
        self._waiting.append(parsed)
        self._latest[parsed.found.path] = parsed
        self._size += parsed.piece.size

    def store(self) -> list[tuple[Found, Survey]]:
        """A slice that lets held messages in ends it: the files from there on are to be reread."""
        waiting, self._waiting, self._latest, self._size = self._waiting, [], {}, 0
        stored = self._store_or_blame(waiting) if waiting else 0
        # By their last slices, which stand after all of their ancestors'.
        again = {each.found.path: (each.found, each.what) for each in reversed(waiting[stored:])}
        return list(reversed(again.values()))

    def _store_or_blame(self, waiting: list[Parsed]) -> int:
        """Returns how many are done with. After a fault, it takes them one at a time."""
        try:
            return self._store_together(waiting)
        except Exception as error:
            if is_failure(error):
                raise
        failed: set[str] = set()  # a later slice would move the checkpoint past the lost one
        for done, parsed in enumerate(waiting):
            try:
                if parsed.found.path not in failed and not self._store_together([parsed]):
                    return done
            except Exception as error:
                if is_failure(error):
                    raise
                failed.add(parsed.found.path)
                self._give_up(parsed.found, error)
        return len(waiting)

    def _store_together(self, waiting: list[Parsed]) -> int:
        keys = chain.from_iterable(run.keys for parsed in waiting for run in parsed.runs)
        surroundings = Surroundings(self._ledger, self._profile, self._redactor)
        done = 0
        with self._ledger.transaction():
            gains = Gains(self._ledger, keys)
            for parsed in waiting:
                if not self._store(parsed, gains, surroundings):
                    break
                done += 1
            gains.write()
        for number, counts in gains.tally.items():
            self.tally[number].update(counts)
        return done

    def _store(self, parsed: Parsed, gains: Gains, surroundings: Surroundings) -> bool:
        ledger, profile, redactor = self._ledger, self._profile, self._redactor
        found, what, row, piece, runs = parsed
        news = worth_logging(ledger, row, piece.problems)
        file = ledger.files.save(found.path, row)
        ledger.files.report(file, piece.after_line, piece.problems)
        roster = Roster(ledger, profile, redactor, surroundings, what.adapter.name, file)
        if not Archiving(ledger, profile, redactor, roster, gains).store(piece, runs, file):
            return False
        log_problems(found.path, row, news)
        return True
