"""Tool calls and their results."""

import re

from msgspec import Struct

from sessiontail.harnesses.codex import prompts
from sessiontail.harnesses.codex.records import Item, embedded
from sessiontail.harnesses.decode import text_of
from sessiontail.model import Part

_ENCRYPTED = "gAAAAA"  # how every Fernet token starts
_SCRIPTED_RECALL = re.compile(r"tools\.(\w{0,64}hindsight\w{0,64})", re.IGNORECASE)


class _ShellOutput(Struct):
    output: str
    metadata: dict[str, object]


def call(item: Item) -> Part:
    tool = item.name or item.type.removesuffix("_call")
    if item.namespace and item.namespace.startswith("mcp__"):
        tool = f"{item.namespace.rstrip('_')}__{tool.lstrip('_')}"
    return Part("tool_call", tool=tool, arguments=_arguments(item))


def answering_tool(call: Part) -> str:
    """Whose result it will be. A script that calls Hindsight returns recalled memories."""
    script = call.arguments if call.tool == "exec" else None
    recall = _SCRIPTED_RECALL.search(script) if isinstance(script, str) else None
    return recall[1] if recall else call.tool or ""


def result(item: Item, tool: str | None, wanted: bool) -> Part:
    if tool == "request_user_input" and (words := prompts.answers(text_of(item.output))):
        return Part("user", words)
    text = text_of(item.output) if wanted else ""
    wrapped = embedded(text, _ShellOutput) if text.startswith('{"output":') else None
    return Part("tool_result", wrapped.output if wrapped else text, tool)


def _arguments(item: Item) -> object:
    arguments = item.arguments
    if arguments is None:
        return item.input or item.action or item.revised_prompt
    if isinstance(arguments, str) and (fields := embedded(arguments, dict)) is not None:
        if str(fields.get("message")).startswith(_ENCRYPTED):
            del fields["message"]
        return fields
    return arguments
