"""What the stages hand to each other.

A harness writes session files of records. An adapter turns records into messages. A session's own
messages make a document of lines, and a delivery takes those lines to a bank.
"""

from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct

Role = Literal["user", "assistant", "delegator", "tool", "summary"]
Kind = Literal["user", "assistant", "delegator", "thinking", "tool_call", "tool_result", "summary"]
Relation = Literal["fork", "subagent"]

# Ends the id of an ancestor whose file is gone, where a copy knows only how that id starts.
PARTIAL = "…"

_LONGEST_ID = 500  # characters; near 2,700 bytes the server's index fails
_ROUTES = ("/chunks", "/history")  # below a document's URL


class Parent(Struct, frozen=True):
    id: str  # a session of the same harness
    relation: Relation


class Wish(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a repository, or another memory tool, asks for a session.

    Whoever wrote it need not be the user, so it can hold a session back but never release one,
    and it has no say in the bank.
    """

    file: str | None = None  # None: an entry in the session itself
    at: str = ""  # an entry's time; the latest one counts
    held: str | None = None  # why the session is not retained
    broken: bool = False  # held because the file cannot be used
    project: str | None = None
    tags: tuple[str, ...] = ()
    context: str | None = None  # "" is "none, on purpose"
    detached: bool = False  # from the project name that the tool keeps in the folder


class Session(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a file has said of a session so far. None is "not said": it erases nothing."""

    id: str
    agent_id: str | None = None  # a subagent that has no session id of its own; `id` is its parent
    parent: Parent | None = None
    agent: str | None = None  # a subagent's name, which rules can match
    cwd: str | None = None  # may change from message to message; the first own one counts
    started_at: str | None = None  # without it, the time of the first own message
    created_at: str | None = None  # only orders files, where there is no `started_at`
    name: str | None = None  # never one taken over from another session; "" clears it
    upkeep: str | None = None  # what a machine made it for, in words for the user
    reusable_id: bool = (
        False  # another may have this id; `started_at`, else `cwd`, tells them apart
    )
    ended: bool = False  # the harness has just closed it
    wish: Wish | None = None


class Part(Struct, frozen=True, gc=False):
    """A piece of a message, whole and unredacted: policy cuts, never the adapter."""

    kind: Kind
    text: str = ""
    tool: str | None = None
    arguments: object = None  # a tool call's, decoded: an object, or a string of free text


class Message(Struct, gc=False):
    session: Session
    # A message is known if any one of its keys was seen before, in any file of the harness.
    # They are made of the file's own facts, survive a copy, and never change between releases.
    keys: tuple[str, ...]
    timestamp: str  # see `timestamps.normal`
    parts: list[Part]


class Inherited(Struct, frozen=True):
    """The file's messages since the last such mark are copies of `ancestor`'s."""

    ancestor: str  # a session of the same harness


Event = Session | Message | Inherited


class Rows(NamedTuple):
    """The records of a harness that keeps them in SQLite. See `docs/adapters.md`."""

    # A SELECT with no ORDER BY or LIMIT. Its columns are `number` (the table's rowid), `id` (never
    # reused), `changed` (ms since the epoch), `final` (if not, the row comes again once it is) and
    # `record` (JSON text).
    query: str
    sessions: str  # a SELECT of each session's id and cwd


class Problem(NamedTuple):
    """Something in a file that could not be read. It never quotes the file."""

    line: int  # 0 for the whole file
    kind: Literal["unreadable", "unfinished", "misfit", "barren", "unknown"]
    detail: str

    @property
    def is_drift(self) -> bool:
        """Whether the harness may have changed its format."""
        return self.kind in ("misfit", "barren")


class Line(Struct, frozen=True, gc=False):
    """One line of a document: filtered, redacted and never changed."""

    role: Role
    content: str
    timestamp: str
    key: int = 0  # of its message
    ancestor: str | None = None  # the document it was copied from, if that one lacks it


class Document(Struct, kw_only=True):
    """All that is known of a session, from every file that holds it."""

    number: int = 0  # its row in the ledger
    id: str
    harness: str
    session_id: str
    parent_id: str | None = None
    relation: Relation | None = None
    agent: str | None = None
    cwd: str | None = None
    project: str | None = None
    repository: str | None = None  # the project's name by git, which no wish changes
    wishes: tuple[Wish, ...] = ()  # as last seen, so that they outlive their folder
    name: str | None = None
    upkeep: str | None = None
    started_at: str | None = None  # set by its first own message, which also fixes cwd and project
    last_at: str | None = None
    line_count: int = 0
    held_count: int = 0  # messages that an exclusion keeps out of the archive

    @property
    def has_messages(self) -> bool:
        """Of its own, whether archived or held back."""
        return bool(self.line_count or self.held_count)

    @property
    def parent_document_id(self) -> str | None:
        return self.parent_id and document_id(self.harness, self.parent_id)


def document_id(harness: str, session_id: str, agent_id: str | None = None) -> str:
    """An id that the server could not store or give back is cut short, and ends in its digest."""
    id = f"{harness}:{session_id}:{agent_id}" if agent_id else f"{harness}:{session_id}"
    if len(id) <= _LONGEST_ID and id.isprintable() and not id.endswith(_ROUTES):
        return id
    digest = sha256(id.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{''.join(filter(str.isprintable, id[:80]))}-{digest}"


def short_id(document_id: str) -> str:
    """What lists show: the end, since ids may start with a clock."""
    return document_id.rpartition(":")[2][-8:]
