"""What each type of item says, apart from who said it and when."""

import re
from typing import Literal

from msgspec import Struct

from sessiontail.harnesses.codex import prompts
from sessiontail.harnesses.codex.records import Compaction, Item, joined
from sessiontail.harnesses.decode import if_fits, text_of
from sessiontail.model import Kind, Part

Sort = Literal["user", "reply", "commentary", "reasoning", "call", "result", "mail", "summary"]

_ENCRYPTED = "gAAAAA"  # how every Fernet token starts
_SCRIPTED_RECALL = re.compile(r"tools\.(\w{0,64}(?i:hindsight|mem0|memor|recall)\w{0,64})")


class Said(Struct, gc=False):
    """`sort`, `identity` and `id` go into keys, so they are as the file has them."""

    sort: Sort
    identity: str  # its text, or its call's id
    id: str | None
    parts: list[Part]


class _ShellOutput(Struct):
    output: str
    metadata: dict[str, object]


def prompt(item: Item, speaker: Kind) -> Said:
    return Said("user", joined(item.content), item.id, prompts.parts(item, speaker))


def reply(item: Item) -> Said:
    text = joined(item.content)
    sort: Sort = "commentary" if item.phase == "commentary" else "reply"
    return Said(sort, text, item.id, _parts("assistant", text))


def reasoning(item: Item) -> Said:
    text = joined(item.summary)
    return Said("reasoning", text, item.id, _parts("thinking", text))


def mail(item: Item) -> Said:
    """Only mail to a subagent is kept: an answer is in its writer's own file."""
    text = joined(item.content)
    downward = (item.recipient or "").startswith(f"{item.author}/")
    task = text.partition("\nPayload:\n")[2] if downward else ""
    return Said("mail", text, item.id, _parts("delegator", task))


def summary(compaction: Compaction) -> Said:
    text = compaction.message or ""
    words = text.partition("\n")[2] if text.startswith(prompts.SUMMARY_PREAMBLE) else text
    return Said("summary", text, compaction.window_id, _parts("summary", words))


def call(item: Item) -> Said:
    tool = item.name or item.type.removesuffix("_call")
    if item.namespace and item.namespace.startswith("mcp__"):
        tool = f"{item.namespace.rstrip('_')}__{tool.lstrip('_')}"
    part = Part("tool_call", "", tool, _arguments(item))
    return Said("call", item.call_id or item.type, item.id, [part])


def answering_tool(call: Part) -> str:
    """Whose result it will be. A script that calls a memory server returns recalled memories."""
    script = call.arguments if call.tool == "exec" else None
    recall = _SCRIPTED_RECALL.search(script) if isinstance(script, str) else None
    return recall[1] if recall else call.tool or ""


def result(item: Item, tool: str | None, wanted: bool) -> Said:
    if tool == "request_user_input" and (words := prompts.answers(text_of(item.output))):
        part = Part("user", words)
    elif not wanted:
        part = Part("tool_result", "", tool)
    else:
        text = text_of(item.output)
        wrapped = if_fits(text, _ShellOutput) if text.startswith('{"output":') else None
        part = Part("tool_result", wrapped.output if wrapped else text, tool)
    return Said("result", item.call_id or item.type, item.id, [part])


def _arguments(item: Item) -> object:
    arguments = item.arguments
    if arguments is None:
        return item.input or item.action or item.revised_prompt
    if isinstance(arguments, str) and (fields := if_fits(arguments, dict)) is not None:
        if "message" in fields and str(fields["message"]).startswith(_ENCRYPTED):
            del fields["message"]
        return fields
    return arguments


def _parts(kind: Kind, text: str) -> list[Part]:
    return [Part(kind, text)] if text else []
