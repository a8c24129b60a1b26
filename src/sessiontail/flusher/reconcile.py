"""The server's copy of a document against ours.

One comparison serves a first send, a retry, a lost state, a second machine and `verify`.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec

from sessiontail.hindsight.wire import Stored
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Line
from sessiontail.policy.jsonl import encode
from sessiontail.timestamps import is_estimate


class Comparison(NamedTuple):
    kept: list[str]  # the server's lines, which every write has to start with
    missing: list[int]  # the indexes of our lines that it lacks
    doubled: int = 0  # lines that it holds more often than we do


class Shortfall(NamedTuple):
    """What the next write has to make up for."""

    kept: list[str]  # the server's lines that stay
    new: dict[int, str]  # the lines that it lacks, by index
    unconfirmed: list[str]  # those that it holds, but perhaps without their facts
    needs_replace: bool  # an append can neither remove a line nor have one extracted again


class IncomparableError(Exception):
    def __init__(self) -> None:
        super().__init__(
            "the server holds another version and stores no text to compare it with, so writing"
            " could erase messages; delete the document there to have ours sent"
        )


class _Theirs(msgspec.Struct, frozen=True):
    role: str | None = None
    content: str | None = None
    timestamp: str | None = None


def compare(ours: dict[int, Line], stored: Stored | None, delivery: Delivery) -> Comparison:
    """`ours` holds the lines by their index in the archive."""
    if stored is None:
        return Comparison([], list(ours))
    encoded = {index: encode(line) for index, line in ours.items()}
    count = _prefix_with_hash(encoded.values(), stored.content_hash)
    if count is None and stored.original_text is None:
        # The server redacts, and nobody has written since our last delivery.
        if not delivery.server_hash or stored.content_hash != delivery.server_hash:
            raise IncomparableError
        count = sum(index < delivery.delivered for index in ours)
    if count is not None:
        return Comparison(list(encoded.values())[:count], list(ours)[count:])
    kept = _lines_of(stored)
    theirs = Counter(map(_decode, kept))
    # Either side may have redacted a line in its own way.
    missing = _unmatched(ours, theirs, [_exactly, _undated, _by_time])
    return Comparison(kept, missing, len(kept) - len(_without_doubles(kept, encoded.values())))


def shortfall(
    ours: dict[int, Line], found: Comparison, delivery: Delivery, upto: int, *, appends: bool
) -> Shortfall | None:
    """None if the server's copy is whole, as far as the archive's first `upto` lines go."""
    new = {index: encode(ours[index]) for index in found.missing if index < upto}
    # An operation that failed, or whose record is gone, may have stored its text and not its facts.
    suspect = delivery.suspect or bool(delivery.operation and not new)
    doubted = range(delivery.delivered, upto) if suspect else ()
    unconfirmed = [encode(ours[index]) for index in doubted if index in ours and index not in new]
    if found.doubled and (appends or delivery.suspect):
        kept = _without_doubles(found.kept, map(encode, ours.values()))
        return Shortfall(kept, new, unconfirmed, needs_replace=True)
    if new or unconfirmed:
        return Shortfall(found.kept, new, unconfirmed, needs_replace=bool(unconfirmed))
    return None


def text_hash(lines: Sequence[str]) -> str:
    """The `content_hash` of a document with these lines."""
    return sha256("\n".join(lines).encode()).hexdigest()


def not_held_by(relative: Stored, known: Iterable[Line], copies: dict[int, Line]) -> list[int]:
    """Those of our adopted lines that a relative lacks, beyond what we know to be its own."""
    if relative.original_text is None:
        return [index for index, line in copies.items() if line.ancestor != relative.id]
    theirs = Counter(map(_decode, _lines_of(relative)))
    theirs -= Counter(_Theirs(line.role, line.content, line.timestamp) for line in known)
    # Some harnesses give a copy a new time.
    return _unmatched(copies, theirs, [_exactly, _by_content, _by_time])


def _without_doubles(kept: Sequence[str], ours: Iterable[str]) -> list[str]:
    """The server's retries can apply an append twice."""
    allowed, seen = Counter(ours), Counter[str]()
    lines = []
    for line in kept:
        seen[line] += 1
        if line not in allowed or seen[line] <= allowed[line]:
            lines.append(line)
    return lines


def _prefix_with_hash(lines: Iterable[str], content_hash: str | None) -> int | None:
    digest = sha256()
    for count, line in enumerate(lines, 1):
        digest.update(line.encode())
        if digest.hexdigest() == content_hash:
            return count
        digest.update(b"\n")
    return None


def _unmatched(
    ours: dict[int, Line],
    theirs: Counter[_Theirs],
    likenesses: Sequence[Callable[[Line | _Theirs], Hashable]],
) -> list[int]:
    """Pair lines off one to one, by the closest likeness first."""
    for likeness in likenesses:
        free: dict[Hashable, list[_Theirs]] = {}
        for other in theirs.elements():
            free.setdefault(likeness(other), []).append(other)
        left = {}
        for index, line in ours.items():
            if others := free.get(likeness(line)):
                theirs[others.pop()] -= 1
            else:
                left[index] = line
        ours = left
    # The server's redaction of a URL runs to the next space, and can take the end of the line.
    for torn in (other.content for other in theirs.elements() if other.role is None):
        start, marker, _ = (torn or "").partition("[REDACTED:")
        alike = [index for index, line in ours.items() if marker and encode(line).startswith(start)]
        if alike:
            del ours[alike[0]]
    return list(ours)


def _exactly(line: Line | _Theirs) -> Hashable:
    return line.role, line.content, line.timestamp


def _undated(line: Line | _Theirs) -> Hashable:
    return _by_content(line) if is_estimate(line.timestamp) else _exactly(line)


def _by_content(line: Line | _Theirs) -> Hashable:
    return line.role, line.content


def _by_time(line: Line | _Theirs) -> Hashable:
    return line.role, line.timestamp


def _lines_of(stored: Stored) -> list[str]:
    return [line for line in (stored.original_text or "").split("\n") if line]


def _decode(line: str) -> _Theirs:
    try:
        return msgspec.json.decode(line, type=_Theirs)
    except (msgspec.DecodeError, RecursionError):
        return _Theirs(content=line)
