"""Reads one file into the ledger, a slice at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import structlog
from msgspec.structs import replace

from sessiontail.errors import UnreadableError, cause_of
from sessiontail.harnesses.adapter import Adapter, Parser, SessionFile
from sessiontail.harnesses.decode import MALFORMED
from sessiontail.ledger import Ledger
from sessiontail.ledger.files import FileRow
from sessiontail.model import Problem
from sessiontail.pipeline.baseline import Baseline
from sessiontail.pipeline.batch import Batch, Parsed
from sessiontail.pipeline.changes import Changes, reader_name, stamp_text
from sessiontail.pipeline.gains import Tally
from sessiontail.pipeline.parsing import Slice, slices
from sessiontail.pipeline.survey import Survey, session_file, survey
from sessiontail.settings.profile import Profile
from sessiontail.tail.kinds import open_tail
from sessiontail.watch.sweep import Found

log = structlog.get_logger()

_UNKNOWN = Problem(
    0,
    "unknown",
    "not a format that sessiontail knows; to add one, describe it in the setting `formats`",
)


class Intake:
    def __init__(self, ledger: Ledger, profile: Profile, adapters: Mapping[str, Adapter]) -> None:
        self._ledger, self._profile, self._adapters = ledger, profile, adapters
        self._batch = Batch(ledger, profile, self._give_up)
        self._baseline = Baseline(ledger)
        self.tally: Tally = self._batch.tally
        self._changes = Changes(ledger, adapters)

    def changed(self, files: Iterable[Found]) -> Iterator[Found]:
        return (found for found in self._changes.among(files) if not self._batch.completes(found))

    def survey(self, found: Found) -> Survey | None:
        """None if there is nothing to read; the reason is then in the ledger."""
        if self._batch.holds(found.path):
            self.store()
        with self._giving_up(found):
            row = self._ledger.files.get(found.path)
            self._baseline.follow_shrinking(found, row.old_until)
            if what := self._as_before(found, row) or survey(found, self._adapters):
                return what
            unknown = FileRow(stamp=stamp_text(found), reader=self._changes.nobody)
            self._pass_over(found, unknown, [_UNKNOWN] if found.stamp.size else [])
        return None

    def read(self, found: Found, what: Survey) -> Iterator[Slice]:
        """Yields each slice before it is taken, so that its ancestors can be read first."""
        with self._giving_up(found):
            yield from self._read(found, what)

    def store(self) -> None:
        """Put what was read into the ledger, without waiting for a full batch."""
        for found, what in self._batch.store():
            for _ in self.read(found, what):
                pass
            self.store()

    def _as_before(self, found: Found, row: FileRow) -> Survey | None:
        """A file that has only grown needs no second look at its start."""
        adapter = self._adapters.get(found.format or row.harness or "")
        if not (adapter and row.reader == reader_name(adapter) and row.stamp and row.born):
            return None
        with closing(open_tail(found.path, row.checkpoint, adapter.rows)) as tail:
            unread = tail.unread(found.stamp.size)
            return Survey(adapter, row.born, unread=unread) if tail.resumed else None

    def _read(self, found: Found, what: Survey) -> Iterator[Slice]:
        path, adapter = found.path, what.adapter
        row = self._ledger.files.get(path)
        if row.reader != reader_name(adapter):
            # An earlier adapter of this harness stays on record until the new one has caught up.
            reader = row.reader if row.harness == adapter.name else reader_name(adapter)
            row = FileRow(row.old_until, harness=adapter.name, reader=reader)
        row.born = what.born
        file = session_file(found, self._wants_tool_results())
        parser = _resumed_parser(adapter, file, row.state)
        with closing(open_tail(path, row.checkpoint if parser else None, adapter.rows)) as tail:
            if not (parser and tail.resumed):
                log.debug("reading from the top", path=path, reason=tail.why_reread or "it is new")
                if row.stamp and row.old_until:
                    # All its old messages are known by now, and may no longer be where they were.
                    self._baseline.move_end(path, 0)
                    row.old_until = 0
                row.checkpoint, row.state, row.barren = None, None, 0
                parser = adapter.parser(file, None)
            old_until = self._baseline.old_until(found, row.old_until)
            for piece in slices(tail, parser, old_until, row.barren):
                yield piece
                if self._changes.is_unreadable(found):  # an earlier slice could not be stored
                    return
                piece.taken_over = row.reader != reader_name(adapter)
                row = _advanced(row, piece, found, adapter)
                self._batch.add(Parsed(found, what, row, piece, piece.runs(adapter.name)))
                if self._batch.is_full:
                    self.store()
        if not row.stamp:  # it ended in an error, which may pass
            self.store()
            self._changes.note_unreadable(found)

    @contextmanager
    def _giving_up(self, found: Found) -> Iterator[None]:
        try:
            with suppress(FileNotFoundError):
                yield
        except (OSError, UnreadableError) as error:
            self._give_up(found, error)

    def _give_up(self, found: Found, error: Exception) -> None:
        self.store()
        cause = cause_of(error)
        log.warning("cannot read a file", path=found.path, cause=cause)
        # With no stamp in the ledger, the next run tries again even if the file is unchanged.
        row = self._ledger.files.get(found.path)
        row.stamp = None
        self._pass_over(found, row, [Problem(0, "unreadable", cause)])
        self._changes.note_unreadable(found)

    def _pass_over(self, found: Found, row: FileRow, problems: list[Problem]) -> None:
        with self._ledger.transaction():
            self._ledger.files.report(self._ledger.files.save(found.path, row), 0, problems)

    def _wants_tool_results(self) -> bool:
        settings = self._profile.settings
        contents = (settings.content, *(rule.content for rule in settings.rules))
        return any(content and content.tool_results for content in contents)


def _resumed_parser(adapter: Adapter, file: SessionFile, state: bytes | None) -> Parser[Any] | None:
    try:
        return adapter.parser(file, state) if state else None
    except MALFORMED:  # another release saved it
        return None


def _advanced(row: FileRow, piece: Slice, found: Found, adapter: Adapter) -> FileRow:
    row = replace(row, stamp=None)
    if piece.is_last:
        row.stamp, row.reader = stamp_text(found), reader_name(adapter)
    if piece.resume and row.reader == reader_name(adapter):
        (row.checkpoint, row.state), row.barren = piece.resume, piece.barren
    row.harness_version = piece.harness_version or row.harness_version
    return row
