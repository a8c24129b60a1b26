"""Qwen Code: a tree of records, only ever appended. A fork's copies keep their id and time."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessiontail.harnesses.adapter import Adapter, Parser
from sessiontail.harnesses.decode import NotAnObject
from sessiontail.harnesses.gemini_cli.parts import (
    SUMMARY_REPLY,
    Content,
    Response,
    blocks_of,
    prompt_parts,
    reply_parts,
    summary_key,
    texts_of,
)
from sessiontail.model import Event, Inherited, Message, Parent, Part, Session
from sessiontail.timestamps import EPOCH, normal

_SYSTEM_SUBTYPES = ("chat_compression", "slash_command", "custom_title")
_SPOKEN_SUBTYPES = (None, "mid_turn_user_message", "realtime_message")
_INJECTED = ("<qwen:user-prompt-submit-context>",)
_AFTER_SUMMARY = "\n\nResume the prior task using the summary above."
_ANSWERS = "User has provided the following answers:"
_QUESTION_HEADER = re.compile(r"^\*\*[^*\n]*\*\*: ", re.M)
_DERIVED_TITLE = re.compile(r"\((?:Branch ?)?\d*\)$")
# A command whose expansion never came, because a hook refused it, must not swallow a later prompt.
_EXPANSION_SECONDS = 20


class _Kind(Struct, gc=False):
    type: object = None
    subtype: object = None
    version: object = None


class _Turn(Struct, gc=False):
    parts: Content


class _Payload(Struct, rename="camel", gc=False):
    display_text: str | None = None  # what was typed, where more than that was sent
    compressed_history: list[_Turn] | None = None
    custom_title: str | None = None
    title_source: str | None = None
    phase: str | None = None
    raw_command: str = ""
    sent_to_model: bool = False
    hidden_invocation: bool = False


class _Origin(Struct, rename="camel", gc=False):
    session_id: str


class _Record(Struct, rename="camel", gc=False):
    type: str
    uuid: str
    session_id: str
    timestamp: object = None
    subtype: str | None = None
    provenance: str | None = None
    external_input_kind: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    agent_name: str | None = None
    forked_from: _Origin | None = None
    message: _Turn | None = None
    system_payload: _Payload | None = None


class _State(Struct):
    session: Session | None = None
    version: str | None = None
    expansion_due: str | None = None  # the time until which a prompt is a command's expansion
    inherited_title: int | None = None  # its checksum


_kind = msgspec.json.Decoder(_Kind | NotAnObject)
_record = msgspec.json.Decoder(_Record)


class QwenParser(Parser[_State]):
    state_type = _State

    def feed(self, record: bytes) -> Sequence[Event]:
        kind = _kind.decode(record)
        if not isinstance(kind, _Kind):
            return ()
        if isinstance(kind.version, str):
            self.state.version = kind.version
        if not (
            kind.type in ("user", "assistant", "tool_result")
            or (kind.type == "system" and kind.subtype in _SYSTEM_SUBTYPES)
        ):
            return ()
        line = _record.decode(record)
        payload = line.system_payload or _Payload()
        at = normal(line.timestamp) or EPOCH
        parts = self._parts(line, payload, at)
        session = self._remember(line, payload, at)
        if payload.custom_title is not None:
            return self._name(session, line, payload.custom_title, payload.title_source)
        if not parts:
            return ()
        # One reply may be written in fragments that share an id.
        keys: tuple[str, ...] = (f"{line.uuid}:{line.timestamp}",)
        if parts[0].kind == "summary":
            keys += (summary_key(session.id, parts[0].text),)
        message = Message(session, keys, at, parts)
        return (message, Inherited(line.forked_from.session_id)) if line.forked_from else (message,)

    def _parts(self, line: _Record, payload: _Payload, at: str) -> list[Part]:
        if line.type == "system":
            return _summary(payload) or _command(payload)
        if line.message is None:
            raise msgspec.ValidationError(f"Object of type `{line.type}` has no `message`")
        blocks = blocks_of(line.message.parts)
        if line.type == "assistant":
            return reply_parts(blocks)
        if line.type == "tool_result":
            return [self._result(it.function_response) for it in blocks if it.function_response]
        if not _is_spoken(line) or at < (self.state.expansion_due or ""):
            return []
        texts = [payload.display_text] if payload.display_text else texts_of(line.message.parts)
        return prompt_parts(texts, "delegator" if line.agent_id else "user", _INJECTED)

    def _result(self, response: Response) -> Part:
        asked = response.name == "ask_user_question"
        text = response.text() if asked or self.file.wants_tool_results else ""
        if asked and text.startswith(_ANSWERS):
            return Part("user", _QUESTION_HEADER.sub("", text.removeprefix(_ANSWERS).strip()))
        return Part("tool_result", text, response.name)

    def _remember(self, line: _Record, payload: _Payload, at: str) -> Session:
        state = self.state
        if payload.sent_to_model:
            state.expansion_due = _after(at, _EXPANSION_SECONDS)
        elif line.type != "system":
            state.expansion_due = None
        session = state.session
        if session is None or (session.id, session.agent_id) != (line.session_id, line.agent_id):
            session = _session(line, at)
        elif session.cwd != line.cwd:
            session = replace(session, cwd=line.cwd)
        state.session = session
        return session

    def _name(self, session: Session, line: _Record, title: str, source: str | None) -> list[Event]:
        """A fork's title counts only if the user chose it for the fork."""
        checksum = crc32(title.encode())
        if line.forked_from:
            self.state.inherited_title = checksum
        derived = source == "auto" or _DERIVED_TITLE.search(title)
        if checksum == self.state.inherited_title or (session.parent and derived):
            return []
        return [replace(session, name=title)]


def _session(line: _Record, at: str) -> Session:
    session = Session(id=line.session_id, cwd=line.cwd, created_at=at)
    if line.agent_id:
        is_upkeep = (line.agent_name or "").startswith("managed-auto-memory-")
        return replace(
            session,
            agent_id=line.agent_id,
            agent=line.agent_name,
            parent=Parent(line.session_id, "subagent"),
            upkeep="memory extraction" if is_upkeep else None,
        )
    if line.forked_from:
        # It starts with its root's time, but is read after it even if the forks between are gone.
        parent = Parent(line.forked_from.session_id, "fork")
        return replace(session, parent=parent, created_at=_after(at, 1))
    return session


def _after(at: str, seconds: int) -> str | None:
    try:
        return normal(datetime.fromisoformat(at).timestamp() + seconds)
    except ValueError:
        return None


def _is_spoken(line: _Record) -> bool:
    return (
        line.subtype in _SPOKEN_SUBTYPES
        and line.provenance in (None, "real_user")
        and line.external_input_kind != "notification"
    )


def _summary(payload: _Payload) -> list[Part]:
    """A compression that only trims tool output has none."""
    for turn, reply in pairwise(payload.compressed_history or ()):
        if texts_of(reply.parts)[:1] == [SUMMARY_REPLY]:
            return [Part("summary", "\n".join(texts_of(turn.parts)).partition(_AFTER_SUMMARY)[0])]
    return []


def _command(payload: _Payload) -> list[Part]:
    says_something = payload.sent_to_model or len(payload.raw_command.split(maxsplit=1)) > 1
    if payload.phase == "invocation" and says_something and not payload.hidden_invocation:
        return [Part("user", payload.raw_command)]
    return []


def _roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    root = env.get("QWEN_RUNTIME_DIR") or env.get("QWEN_HOME") or "~/.qwen"
    return [(home / root[2:] if root[:2] in ("~", "~/") else Path(root)) / "projects"]


def _recognises(path: PurePath, records: Sequence[Mapping[str, Any]]) -> bool:
    """The envelope is Claude Code's, but what is in it is not."""
    for record in records:
        match record:
            case {"uuid": _, "sessionId": _, "message": {"parts": list()}}:
                return True
            case {"uuid": _, "sessionId": _, "type": "system", "systemPayload": _}:
                return True
    return False


ADAPTER = Adapter(
    name="qwen-code",
    version=1,
    roots=_roots,
    recognises=_recognises,
    parser=QwenParser,
    resume="qwen --resume {id}",
)
