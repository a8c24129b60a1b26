"""Turns entries into messages. A fork copies entries with their ids and times."""

import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from sessiontail import timestamps
from sessiontail.harnesses.adapter import Parser, add_text
from sessiontail.harnesses.decode import text_of
from sessiontail.harnesses.pi.entries import (
    Block,
    Body,
    Entry,
    blocks_of,
    decode_entry,
    session_named,
    type_of,
)
from sessiontail.harnesses.pi.epimetheus import epimetheus_wish
from sessiontail.model import Event, Inherited, Message, Parent, Part, Session

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?:\n\n|\Z)', re.DOTALL)
# Up to the last closing tag, since an attached file may hold such tags itself.
_FILES = re.compile(r'<file name="(?:[/\\]|\w:)[^"\n]*">.*</file>(?:\n|\Z)', re.DOTALL)


class State(msgspec.Struct):
    session: Session | None = None
    copying: bool = False  # a fork, before the first message of its own
    named_at: str = ""  # a name from before this time is an ancestor's, or out of date


class PiParser(Parser[State]):
    state_type = State
    known_types = frozenset({"session", "message", "compaction", "branch_summary", "session_info"})

    def feed(self, record: bytes) -> Sequence[Event]:
        try:
            entry = decode_entry(record)
        except msgspec.ValidationError:
            if type_of(record) in self.known_types:
                raise
            return ()
        if entry.type == "session":
            return self._header(entry)
        if self.state.session is None:
            return self._before_header(entry)
        return self._entry(self.state.session, entry)

    def _before_header(self, entry: Entry) -> Sequence[Event]:
        return ()

    def _header(self, entry: Entry) -> Sequence[Event]:
        return [self._begin(entry)]

    def _begin(self, header: Entry) -> Session:
        if not header.id:
            raise msgspec.ValidationError("Object missing required field `id`")
        reference = header.parent_session or header.branched_from
        parent = session_named(reference, self.file) if reference else None
        session = Session(
            id=header.id,
            parent=Parent(parent, "fork") if parent and parent != header.id else None,
            cwd=header.cwd or None,
            started_at=timestamps.normal(header.timestamp),
            reusable_id=not _UUID.fullmatch(header.id),
        )
        forked_at = session.started_at if reference else None
        self.state = State(session, copying=bool(forked_at), named_at=forked_at or "")
        return session

    def _entry(self, session: Session, entry: Entry) -> Sequence[Event]:
        match entry.type:
            case "message":
                if entry.message is None:
                    raise msgspec.ValidationError("Object missing required field `message`")
                return self._body(session, entry, entry.message)
            case "compaction" | "branch_summary" if entry.summary:
                return self._message(
                    session, entry, entry.summary, [Part("summary", entry.summary)]
                )
            case "session_info":
                return self._rename(session, entry, entry.name)
            case "custom" if entry.custom_type == "hindsight-meta":
                return [replace(session, wish=epimetheus_wish(entry))]
        return ()

    def _body(self, session: Session, entry: Entry, body: Body) -> Sequence[Event]:
        match body.role:
            case "user":
                text = "\n".join(block.text for block in blocks_of(body.content) if block.text)
                return self._message(session, entry, text, self._prompt(session, body, text))
            case "assistant":
                blocks = blocks_of(body.content)
                content = "\n".join([block.text or block.id or "" for block in blocks])
                return self._message(session, entry, content, self._reply(blocks))
            case "toolResult":
                result = self._result(body.tool_name, body.content)
                return self._message(session, entry, body.tool_call_id or "", [result])
            case "bashExecution":
                return self._escape(session, entry, body, "bash", body.command)
        return ()

    def _prompt(self, session: Session, body: Body, text: str) -> list[Part]:
        typed = _as_typed(text)
        return [Part("user", typed)] if typed else []

    def _reply(self, blocks: list[Block]) -> list[Part]:
        parts: list[Part] = []
        for block in blocks:
            if block.type == "toolCall":
                parts.append(self._call(block))
            elif block.type == "thinking" and block.thinking:
                parts.append(Part("thinking", block.thinking))
            elif block.type == "text" and block.text:
                add_text(parts, "assistant", block.text)
        return parts

    def _call(self, block: Block) -> Part:
        return Part("tool_call", tool=block.name, arguments=block.arguments)

    def _result(self, tool: str | None, content: msgspec.Raw) -> Part:
        return Part("tool_result", text_of(content) if self.file.wants_tool_results else "", tool)

    def _escape(
        self, session: Session, entry: Entry, body: Body, tool: str, command: str
    ) -> Sequence[Event]:
        """A command that the user ran with `!`. With `!!`, they hid it from the model."""
        if body.exclude_from_context:
            return ()
        call = Part("tool_call", tool=tool, arguments={"command": command})
        return self._message(session, entry, command, [call, self._result(tool, body.output)])

    def _message(
        self, session: Session, entry: Entry, content: str, parts: list[Part]
    ) -> Sequence[Event]:
        body = entry.message or Body(entry.type)
        written_at = timestamps.normal(entry.timestamp) or timestamps.normal(body.timestamp)
        at = written_at or session.started_at or timestamps.EPOCH
        source = session.parent.id if session.parent and self._is_copy(session, at) else None
        words = f"{entry.timestamp} {body.timestamp} {body.role} {content}"
        message = Message(session, _keys(entry, words, session.id, source), at, parts)
        if source:
            return message, Inherited(source)
        self.state.copying = False
        return (message,)

    def _is_copy(self, session: Session, at: str | None) -> bool:
        """Nothing marks where a fork's copies end, but only they are older than its header."""
        return self.state.copying and at is not None and at < (session.started_at or "")

    def _rename(self, session: Session, entry: Entry, name: str | None) -> Sequence[Event]:
        if (timestamps.normal(entry.timestamp) or "") < self.state.named_at:
            return ()
        return [replace(session, name=name or "")]


def _keys(entry: Entry, words: str, holder: str, source: str | None) -> tuple[str, ...]:
    """Migrating a version 1 file gives it random ids; omp shortens old text and keeps the ids.

    Sessions that run side by side may say the same in the same millisecond. So words alone are a
    key only for a copy, or for lack of an id.
    """
    keys = (f"{holder} {words}", f"{source} {words}", words) if source else (f"{holder} {words}",)
    if entry.id:
        return f"#{entry.id} {entry.timestamp}", *keys
    return keys if source else (*keys, words)


def _as_typed(text: str) -> str:
    """Undo what pi expands at the start of a prompt: `@file` and `/skill:name`."""
    if files := _FILES.match(text):
        return text[files.end() :]
    if skill := _SKILL.match(text):
        return f"/skill:{skill[1]} {text[skill.end() :]}".rstrip()
    return text
