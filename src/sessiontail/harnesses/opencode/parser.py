"""Turns a part into messages. Each row stands alone, so rows may come late or twice.

A fork's copies have new ids, so a key is made of what they keep: the times and the content.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec import Raw, Struct, field

from sessiontail.harnesses.adapter import Parser
from sessiontail.harnesses.decode import NotAnObject
from sessiontail.model import Event, Kind, Message, Parent, Part, Session
from sessiontail.timestamps import EPOCH, normal

_NOT_ITS_OWN_TITLE = re.compile(r"^(New|Child) session - \d{4}-| \(fork #\d+\)$")
_FEEDBACK = re.compile(
    r"(?:Error: )?The user rejected permission .*? with the following feedback: (.*)", re.S
)


class _Context(Struct, gc=False):
    session: str
    delegator: str | None
    forked_from: str | None
    cwd: str | None
    title: str | None
    version: str | None
    started: int
    created: int
    role: Literal["user", "assistant"]
    agent: str | None
    summary: int
    whole: int | None
    replayed: int | None


class _Row(Struct, gc=False):
    context: _Context | None = None
    part: Raw = Raw(b"{}")


class _Typed(Struct, gc=False):
    type: str


class _Time(Struct, gc=False):
    start: float = 0


class _Text(Struct, gc=False):
    text: str
    time: _Time | None = None
    synthetic: bool | None = None  # written by the harness or a plugin
    ignored: bool | None = None  # a notice that the model is not shown


class _Progress(Struct, gc=False):
    status: str
    input: object = None
    output: Raw = Raw(b"null")
    error: str | None = None
    metadata: Raw = Raw(b"{}")


class _Tool(Struct, gc=False):
    tool: str
    state: _Progress
    call_id: str = field(name="callID")


class _Question(Struct, gc=False):
    question: str


class _Asked(Struct, gc=False):
    questions: list[_Question]


class _Answered(Struct, gc=False):
    answers: list[list[str]] = []


class _State(Struct):
    version: str | None = None


_row = msgspec.json.Decoder(_Row | NotAnObject)
_typed = msgspec.json.Decoder(_Typed)
_text = msgspec.json.Decoder(_Text)
_tool = msgspec.json.Decoder(_Tool)
_output = msgspec.json.Decoder(str | None)
_answered = msgspec.json.Decoder(_Answered)


class OpenCodeParser(Parser[_State]):
    state_type = _State

    def feed(self, record: bytes) -> Sequence[Event]:
        row = _row.decode(record)
        if not isinstance(row, _Row) or not (context := row.context):
            return ()
        self.state.version = context.version  # first, so that a misfit names its own release
        match _typed.decode(row.part).type:
            case "text" if context.whole and not context.replayed:
                return _words(context, _text.decode(row.part), _speaker(context))
            case "reasoning" if context.whole:
                return _words(context, _text.decode(row.part), "thinking")
            case "tool" if context.whole or context.created >= context.started:
                return self._call(context, _tool.decode(row.part))
        return ()

    def _call(self, context: _Context, call: _Tool) -> list[Message]:
        state = call.state
        if state.status == "pending":  # its arguments are still arriving
            return []
        # Some providers number their calls from 1 in each reply.
        key = f"{call.call_id}:{msgspec.json.encode(state.input, order='sorted').decode()}"
        asked = Part("tool_call", tool=call.tool, arguments=state.input)
        messages = [_message(context, f"call:{key}", [asked])]
        if state.status != "running":
            messages.append(_message(context, f"result:{key}", self._result(call)))
        return messages

    def _result(self, call: _Tool) -> list[Part]:
        state = call.state
        if feedback := _FEEDBACK.match(state.error or ""):
            return [Part("user", feedback[1])]
        if call.tool == "question" and (answers := list(_answers(state))):
            return answers
        wanted = self.file.wants_tool_results
        text = (state.error or _output.decode(state.output) or "") if wanted else ""
        return [Part("tool_result", text, call.tool)]


def _answers(state: _Progress) -> Iterator[Part]:
    """Each answer after its question, without which it would mean little."""
    if answers := _answered.decode(state.metadata).answers:
        questions = msgspec.convert(state.input, _Asked).questions
        for asked, answer in zip(questions, answers, strict=False):
            if answer:
                yield from (Part("assistant", asked.question), Part("user", ", ".join(answer)))


def _speaker(context: _Context) -> Kind:
    if context.role == "user":
        return "delegator" if context.delegator else "user"
    return "summary" if context.summary else "assistant"


def _words(context: _Context, part: _Text, kind: Kind) -> list[Message]:
    if part.synthetic or part.ignored or not part.text:
        return []
    key = f"{context.role}:{part.time.start if part.time else 0:.0f}:{part.text}"
    parts = [Part(kind, part.text)]
    if kind != "delegator":
        return [_message(context, key, parts)]
    # Subagents that start together may be given the same prompt in the same millisecond.
    return [_message(context, f"{context.session}:{key}", parts), _message(context, key, [])]


def _message(context: _Context, key: str, parts: list[Part]) -> Message:
    at = normal(context.created) or EPOCH
    return Message(_session(context), (f"{context.created}:{key}",), at, parts)


def _session(context: _Context) -> Session:
    parent, agent, name = None, None, context.title
    if context.delegator:  # who also chose its title
        parent, name = Parent(context.delegator, "subagent"), None
        agent = context.agent if context.role == "user" else None
    elif context.forked_from:
        parent = Parent(context.forked_from, "fork")
    return Session(
        id=context.session,
        parent=parent,
        agent=agent,
        cwd=context.cwd,
        started_at=normal(context.started),
        name=name if name and not _NOT_ITS_OWN_TITLE.search(name) else None,
    )
