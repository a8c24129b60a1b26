"""What a harness has to provide. `docs/adapters.md` walks through an example."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Generic, TypeVar

import msgspec

from sessiontail.harnesses.expiry import Expiry
from sessiontail.model import Event, Kind, Part, Rows
from sessiontail.timestamps import EPOCH

State = TypeVar("State", bound=msgspec.Struct)


@dataclass(frozen=True)
class SessionFile:
    """All that a parser knows beyond its records."""

    path: PurePath
    # A small file that the harness keeps nearby, or b"". Of a large one, only the start.
    sidecar: Callable[[PurePath], bytes]
    # If not, results may come without their text. Their keys must be the same either way.
    wants_tool_results: bool = False
    # What a nearby folder holds, in order.
    listing: Callable[[PurePath], Sequence[PurePath]] = lambda folder: ()
    # When the file last changed, for messages that have no time. Never make a key of it.
    modified: str = EPOCH


def printable(path: PurePath) -> PurePath:
    """Without the bytes of a name that is not UTF-8, which no id, key or state can hold."""
    return type(path)(str(path).encode(errors="replace").decode())


def add_text(parts: list[Part], kind: Kind, text: str, gap: str = "\n") -> None:
    """Adjacent blocks of one kind make one part."""
    before = parts.pop().text + gap if parts and parts[-1].kind == kind else ""
    parts.append(Part(kind, before + text))


def remember(recent: dict[str, str], key: str, value: str, most: int = 64) -> None:
    """Keeps a parser's state small: a call may never get the result that would remove it."""
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]


class Parser(ABC, Generic[State]):
    """Turns one file's records into events, the same ones wherever reading was paused.

    It uses no clock, disk or network. Its `state` is saved with the checkpoint, for excluded
    sessions too, so it stays small and holds no session text. To look ahead, a parser keeps
    messages outside its state and says that it is `holding`: no checkpoint is taken meanwhile.
    """

    state_type: type[State]  # every field has a default

    def __init__(self, file: SessionFile, saved: bytes | None = None) -> None:
        self.file = file
        self.state: State = msgspec.json.decode(saved or b"{}", type=self.state_type)

    @abstractmethod
    def feed(self, record: bytes) -> Sequence[Event]:
        """Take one record, skipping kinds that are not known.

        Decode it all before changing any state: after one of `decode.MALFORMED` the record is fed
        again, repaired. A `msgspec.ValidationError` is reported as a change of format.
        """

    @property
    def holding(self) -> bool:
        return False

    def release(self) -> Sequence[Event]:
        """Give what is held, as far as it is safe, because the file ends here for now.

        If the file grows, a new parser is fed the held records again.
        """
        return ()

    @property
    def harness_version(self) -> str | None:
        """The release that wrote the latest record, if the state keeps it as `version`."""
        return getattr(self.state, "version", None)

    def save(self) -> bytes:
        return msgspec.json.encode(self.state)


@dataclass(frozen=True, kw_only=True)
class Adapter:
    name: str
    # Raise it to have files read again. What was missed is then added; keys must not change.
    version: int
    # The harness's session folders, given the home folder and the environment. They need not exist.
    roots: Callable[[Path, Mapping[str, str]], Iterable[Path]]
    # Whether a file is this harness's, given its path and its first records as decoded objects.
    recognises: Callable[[PurePath, Sequence[Mapping[str, Any]]], bool]
    parser: Callable[[SessionFile, bytes | None], Parser[Any]]
    # How the names of its session files end.
    suffixes: tuple[str, ...] = (".jsonl",)
    follows_links: bool = True
    opt_in: bool = False  # it reads only what the settings or `--format` give it
    # For a database. `recognises` is then given its schema, and a row may be fed more than once.
    rows: Rows | None = None
    # The harness's command that takes up a session again, with {id} for the session's id.
    resume: str | None = None
    # When the harness deletes its old files, if it does, given what `roots` is given.
    expiry: Callable[[Path, Mapping[str, str]], Expiry | None] | None = None
