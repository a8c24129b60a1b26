"""One pass over a file: its records through its parser, in slices that can each be stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from sessiontail.differ.runs import Run, runs_of
from sessiontail.errors import UnreadableError, bugs_as_unreadable, cause_of
from sessiontail.harnesses.adapter import Parser
from sessiontail.harnesses.decode import MALFORMED, salvage
from sessiontail.model import Event, Message, Problem, Session
from sessiontail.tail.base import LONGEST_RECORD, Tail

SLICE_BYTES = 8 * 1024 * 1024
_LARGEST_SLICE = 4 * SLICE_BYTES  # though its parser is still holding
_MOST_PROBLEMS = 1000  # a slice; a file of garbage must not fill the ledger
_TOO_LONG = f"longer than {LONGEST_RECORD >> 20} MB, so it was skipped"
_MOST_BARREN = 60  # records in a row; bookkeeping takes about half as many at the most
_TOOL_PROGRESS = 10_000  # further records, which a tool may log while it runs
_BARREN = Problem(0, "barren", f"none of its last {_MOST_BARREN} records holds a message")


@dataclass
class Slice:
    after_line: int
    sessions: list[Session] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    ancestors: list[str] = field(default_factory=list)  # of as many messages, from the first
    old_messages: int = 0  # how many, from the first, were there before `watch` first started
    problems: list[Problem] = field(default_factory=list)
    size: int = 0
    barren: int = 0  # records since the last message or problem
    resume: tuple[bytes | None, bytes] | None = None  # the tail's checkpoint, the parser's state
    harness_version: str | None = None
    is_last: bool = False  # and the file was read to its end
    taken_over: bool = False  # another adapter has read it, whose keys may have been others

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Message):
                self.messages.append(event)
                in_tool = event.parts and event.parts[-1].kind in ("tool_call", "tool_result")
                self.barren = -_TOOL_PROGRESS if in_tool else 0
                if not self.sessions or self.sessions[-1] is not event.session:
                    self.sessions.append(event.session)
            elif isinstance(event, Session):
                self.sessions.append(event)
            else:
                self.ancestors += [event.ancestor] * (len(self.messages) - len(self.ancestors))

    def report(self, problem: Problem) -> None:
        if problem.kind != "unfinished":
            self.barren = 0  # it has a better explanation
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(problem)

    def note_checkpoint(self, tail: Tail, parser: Parser[Any]) -> None:
        if not parser.holding:
            self.resume = tail.checkpoint(), parser.save()

    def close(self, parser: Parser[Any]) -> None:
        self.harness_version = parser.harness_version
        if self.barren >= _MOST_BARREN and not parser.holding:
            self.problems.append(_BARREN)

    @bugs_as_unreadable()
    def runs(self, harness: str) -> list[Run]:
        return list(runs_of(harness, self.messages, self.ancestors, self.old_messages))

    def relatives(self) -> set[str]:
        """The ids of the sessions that have to be read before this."""
        return {s.parent.id for s in self.sessions if s.parent} | set(self.ancestors)


def slices(tail: Tail, parser: Parser[Any], old_until: float, barren: int) -> Iterator[Slice]:
    with bugs_as_unreadable():
        yield from _slices(tail, parser, old_until, barren)


def _slices(tail: Tail, parser: Parser[Any], old_until: float, barren: int) -> Iterator[Slice]:
    piece = Slice(tail.line, barren=barren)
    try:
        for record in tail.records():
            piece.barren += 1
            if record is None:
                piece.report(Problem(tail.line, "unreadable", _TOO_LONG))
                piece.size += LONGEST_RECORD
            else:
                feed(parser, record, piece, tail.line)
                piece.size += len(record)
            if tail.position <= old_until:
                piece.old_messages = len(piece.messages)
            if piece.size >= SLICE_BYTES and (not parser.holding or piece.size >= _LARGEST_SLICE):
                piece.note_checkpoint(tail, parser)
                piece.close(parser)
                yield piece
                piece = Slice(tail.line, barren=piece.barren)
        piece.is_last = True
    except UnreadableError as error:
        piece.report(Problem(tail.line + 1, error.kind, str(error)))
    piece.note_checkpoint(tail, parser)
    # The checkpoint stands before these two, so they are read again when the file grows.
    _feed_unfinished(parser, tail, piece)
    piece.take(parser.release())
    if tail.position + len(tail.unfinished) <= old_until:
        piece.old_messages = len(piece.messages)
    piece.close(parser)
    yield piece


def feed(
    parser: Parser[Any], record: bytes, piece: Slice, line: int, repaired: bool = False
) -> None:
    try:
        if events := parser.feed(record):
            piece.take(events)
    except MALFORMED as error:
        if not repaired:
            # A record that is only the first half of a line can fail in any of these ways.
            found = salvage(record)
            for each in found.records:
                feed(parser, each, piece, line, repaired=True)
            if not found.complete:
                kept = "; the whole records on it were kept" if found.records else ""
                piece.report(Problem(line, "unreadable", f"not valid JSON{kept}"))
        elif isinstance(error, msgspec.ValidationError) and record.startswith(b"{"):
            piece.report(Problem(line, "misfit", _without_values(error)))
        else:
            piece.report(Problem(line, "unreadable", "not a record"))
    except MemoryError:  # no fault of the record's, so the checkpoint must not pass it
        raise
    except Exception as error:
        piece.report(Problem(line, "unreadable", cause_of(error)))


def _feed_unfinished(parser: Parser[Any], tail: Tail, piece: Slice) -> None:
    # A huge line that is still being written is met at every look, so rule it out cheaply.
    ends_well = tail.unfinished[-256:].rstrip(b"\0\t\r ")[-1:] in (b"}", b"")
    found = salvage(tail.unfinished) if ends_well else None
    if not found or not found.complete:
        piece.report(Problem(tail.line + 1, "unfinished", "the last line is not complete"))
        return
    for record in found.records:
        feed(parser, record, piece, tail.line + 1, repaired=True)


def _without_values(error: msgspec.ValidationError) -> str:
    """Most of these messages name only types and fields. The others may quote the file."""
    message = str(error)
    return message if message.startswith(("Expected", "Object missing")) else "an unexpected value"
