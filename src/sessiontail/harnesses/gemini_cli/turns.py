"""What one of Gemini CLI's messages says. The parser decides whether it is a copy."""

import re
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from sessiontail.harnesses.decode import as_text, if_fits
from sessiontail.harnesses.gemini_cli.parts import (
    ATTACHMENTS,
    SUMMARY_REPLY,
    Block,
    Content,
    blocks_of,
    prompt_parts,
    reply_parts,
    texts_of,
)
from sessiontail.model import Kind, Part

# How the blocks start that the harness sends in the user's name.
_INJECTED = (
    "<session_context>",
    "<loaded_context>",
    "<hook_context>",
    "- **Workspace Directories:**",
    "[System: You ",
    "System: Please continue.",
    "System: Potential loop detected.",
    "Background execution update:\n",
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
    "User has manually exited Plan Mode.",
    "You have exceeded the time limit. You have one final chance",
    "You have exceeded the maximum number of turns. You have one final chance",
    "You have stopped calling tools without finishing. You have one final chance",
)
_MADE_UP_REPLIES = {
    SUMMARY_REPLY,
    "[The previous response was interrupted before it completed.]",
    "Binary content received. Proceeding with analysis.",
}
_STEERING = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>", re.S)
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at", re.S)
_ANSWERED_BY_USER = ("ask_user", "exit_plan_mode")


class _Thought(Struct, gc=False):
    subject: str | None = None
    description: str | None = None


class _ToolCall(Struct, rename="camel", gc=False):
    name: str
    id: str = ""
    args: object = None
    result: Raw = Raw(b"null")
    agent_id: str | None = None  # the session of the subagent that it ran


class Turn(Struct, rename="camel", gc=False):
    id: str
    type: str
    content: Content
    timestamp: object = None
    display_content: Content = None
    model: object = None
    thoughts: list[_Thought] | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def is_fresh_reply(self) -> bool:
        """Whether it came from the model, and not from the harness's memory of the chat."""
        return self.type == "gemini" and (isinstance(self.content, str) or self.model is not None)

    @property
    def answers_summary(self) -> bool:
        made_up = self.type == "gemini" and not self.is_fresh_reply
        return made_up and texts_of(self.content) == [SUMMARY_REPLY]

    @property
    def shows_other_words(self) -> bool:
        """Whether what was sent is no expansion of what is shown as typed."""
        typed, sent = "".join(texts_of(self.display_content)), "".join(texts_of(self.content))
        return not (typed in sent or typed.startswith("/") or ATTACHMENTS in sent)


class Piece(NamedTuple):
    """A reply is written again as its calls start and end, so each of these has its own key."""

    key: str
    parts: list[Part]


_content = msgspec.json.Decoder(Content)


def pieces_of(turn: Turn, speaker: Kind, wants_results: bool) -> list[Piece]:
    parts = _prompt(turn, speaker) if turn.type == "user" else _reply(turn)
    pieces = [Piece(turn.id, parts)] if parts else []
    for call in turn.tool_calls or ():
        pieces.append(Piece(f"{turn.id}:call:{call.id}", [_call(call)]))
        if bytes(memoryview(call.result)[:4]) != b"null":
            pieces.append(Piece(f"{turn.id}:result:{call.id}", _result(call, wants_results)))
    return pieces


def subagents_of(turn: Turn) -> dict[str, str]:
    """The name of each subagent's session. Older releases have a tool for each subagent."""
    names = {}
    for call in turn.tool_calls or ():
        if call.agent_id:
            name = call.args.get("agent_name") if isinstance(call.args, dict) else None
            names[call.agent_id] = name if isinstance(name, str) else call.name
    return names


def _prompt(turn: Turn, speaker: Kind) -> list[Part]:
    """Results are here too, but are taken from their calls: every release has them there."""
    sent = texts_of(turn.content)
    if hints := [hint[1] for text in sent if (hint := _STEERING.match(text))]:
        return [Part("user", "\n".join(hints))]
    if any(block.function_response for block in blocks_of(turn.content)):
        return []
    parts = prompt_parts(sent, speaker, _INJECTED)
    typed = texts_of(turn.display_content)
    return prompt_parts(typed, speaker, _INJECTED) if parts and typed else parts


def _reply(turn: Turn) -> list[Part]:
    # Once the harness has restated a reply, its content repeats `thoughts` and `tool_calls`.
    blocks = [
        block
        for block in blocks_of(turn.content)
        if not (block.thought and turn.thoughts)
        and not (block.function_call and turn.tool_calls)
        and (turn.is_fresh_reply or block.text not in _MADE_UP_REPLIES)
    ]
    lines = (line for it in turn.thoughts or () for line in (it.subject, it.description) if line)
    return reply_parts([Block("\n".join(lines), thought=True), *blocks])


def _call(call: _ToolCall) -> Part:
    if call.name != "complete_task" or not call.args:
        return Part("tool_call", tool=call.name, arguments=call.args)
    conclusion = call.args  # in a shape that the subagent's definition chooses
    while isinstance(conclusion, dict) and len(conclusion) == 1:
        [conclusion] = conclusion.values()
    return Part("assistant", as_text(conclusion))


def _result(call: _ToolCall, wanted: bool) -> list[Part]:
    if not wanted and call.name not in _ANSWERED_BY_USER:
        return [Part("tool_result", tool=call.name)]
    content = _content.decode(call.result)
    responses = [block.function_response for block in blocks_of(content)]
    # It may hold the responses to all the calls of its turn.
    own = [response.text() for response in responses if response and response.id in (call.id, None)]
    text = "\n".join(own + texts_of(content))
    if call.name in _ANSWERED_BY_USER and (answer := _answer(text)):
        return [Part("user", answer)]
    return [Part("tool_result", text, call.name)]


class _Answers(Struct):
    answers: dict[str, str]


def _answer(output: str) -> str:
    if feedback := _PLAN_FEEDBACK.match(output):
        return feedback[1]
    given = if_fits(output, _Answers)  # nothing, if the question was dismissed
    return "\n".join(given.answers.values()) if given else ""
