"""The events that matter, and the words in them."""

import builtins
import re
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from sessiontail.harnesses.decode import if_fits
from sessiontail.model import Part

_NOTICE_TAGS = ("<system_reminder>", "<system_notification>")
_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.S)
_REFUSAL = re.compile(r"The user rejected this tool call\. User feedback: (.*)", re.S)

T = TypeVar("T")


class Envelope(Struct, rename="camel", gc=False):
    type: object = None
    id: object = None
    timestamp: object = None
    agent_id: object = None
    data: Raw = Raw(b"{}")

    def read(self, shape: builtins.type[T]) -> T:
        return msgspec.json.decode(self.data, type=shape)


class Context(Struct, gc=False):
    cwd: str | None = None


class Resume(Struct, gc=False):
    context: Context | None = None


class Start(Struct, rename="camel", gc=False):
    session_id: str
    start_time: object = None
    copilot_version: str | None = None
    context: Context | None = None
    detached_from_spawning_parent_session_id: str | None = None


class Info(Struct, rename="camel", gc=False):
    info_type: str | None = None
    message: str = ""


class Subagent(Struct, rename="camel", gc=False):
    agent_name: str
    tool_call_id: str = ""


class Data(Struct, rename="camel", gc=False, kw_only=True):
    parent_tool_call_id: str | None = None  # how older releases mark a subagent's events


class Prompt(Data):
    content: str  # as typed; `transformedContent` adds the date and the output of hooks
    source: str | None = None
    is_autopilot_continuation: bool = False

    def parts(self, in_subagent: bool) -> list[Part]:
        delegated = (self.source or "").startswith("agent-")
        injected = self.is_autopilot_continuation or not (
            delegated or self.source in (None, "user")
        )
        text = _without_notices(self.content)
        if injected or not text:
            return []
        return [Part("delegator" if delegated or in_subagent else "user", text)]


class _Request(Struct, rename="camel", gc=False):
    name: str
    tool_call_id: str = ""
    arguments: object = None


class Reply(Data):
    content: str | None
    reasoning_text: str | None = None
    tool_requests: list[_Request] | None = None


class ShellEscape(Data):
    tool_name: str
    tool_call_id: str = ""
    arguments: object = None


class _Output(Struct, gc=False):
    content: str | None = None
    message: str | None = None


class Result(Data):
    tool_call_id: str
    result: Raw = Raw(b"null")
    error: _Output | str | None = None

    def part(self, tool: str | None, wanted: bool) -> Part:
        text = (self.error.message if isinstance(self.error, _Output) else self.error) or ""
        spoken = _REFUSAL.match(text)
        if not text and (wanted or tool == "ask_user"):
            output = _output.decode(self.result)
            text = (output.content if output else None) or ""
            spoken = _ANSWER.match(text) if tool == "ask_user" else None
        return Part("user", spoken[1]) if spoken else Part("tool_result", text, tool)


class Summary(Data):
    summary_content: str | None = None  # of a compaction
    summary: str | None = None  # of a task: the agent's last word in autopilot


_output = msgspec.json.Decoder(_Output | None)


def call(tool: str, arguments: object) -> Part:
    """Some models' arguments are stored as JSON in a string, and a patch as plain text."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        decoded = if_fits(arguments, dict)
        arguments = arguments if decoded is None else decoded
    return Part("tool_call", tool=tool, arguments=arguments)


def _without_notices(text: str) -> str:
    """The harness puts its notices ahead of the words, or in their place."""
    for tag in _NOTICE_TAGS:
        if text.lstrip().startswith(tag):
            _, closed, rest = text.rpartition(tag.replace("<", "</"))
            text = rest.strip() if closed else text
    return text
