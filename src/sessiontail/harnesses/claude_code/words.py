"""Whose words a record holds: a `user` record is often not the user's, and a tool result can be."""

import re

from msgspec import Struct

from sessiontail.harnesses.adapter import add_text, remember
from sessiontail.harnesses.claude_code.records import Block, Record, blocks
from sessiontail.harnesses.decode import if_fits, text_of
from sessiontail.model import Kind, Part

_REPORT_TAGS = "(?:task|bash|agent)-notification|(?:teammate|agent|cross-session)-message"
_INJECTED_TAGS = "system-reminder|ide_[a-z_]+|local-command-[a-z]+|[a-z-]{1,30}-hook"
# A block never spans another opening of its tag: users mention bare tags, and it keeps this linear.
_ELEMENT = r"<({})(?: [^<>]*)?>((?:[^<]++|<(?!/?\1[ >]))*+)</\1>"
_INJECTED = re.compile(_ELEMENT.format(_INJECTED_TAGS))
_REPORT = re.compile(_ELEMENT.format(_REPORT_TAGS))
_USERS_OWN = re.compile(_ELEMENT.format("pasted_content|user-memory-input"))
_FROM_TEAMMATE = re.compile(_ELEMENT.format("teammate-message"))
_SHELL = re.compile(_ELEMENT.format("bash-input|bash-stdout|bash-stderr"))
_NOTICES = ("[Request interrupted by user", "Another Claude session sent a message:")
_SUMMARY = "This session is being continued from a previous conversation"
_ORDER_OPENS = "The coordinator sent a message while you were working:"
_ORDER_ENDS = "Address this before completing your current task."
_DIRECTIVE = "</fork-boilerplate>\n\nYour directive: "

_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied)[^\n]*?"
    r"(?:[Tt]he user said:|following reason for the rejection:)(.*)",
    re.DOTALL,
)
_AFTER_REASON = "\n\nNote: The user's next message may contain"
_CANNED_REASON = "The user wants to clarify these questions"

_REPORTING_TOOLS = ("SendMessage", "SubagentHandback")


class _Annotation(Struct):
    notes: str | None = None


class _Answers(Struct):
    answers: dict[str, str | list[str]]
    annotations: dict[str, _Annotation] | None = None


def speaker(record: Record, origin: object, is_meta: object) -> Kind | None:
    """Whose prompt it is, unless the harness's. Older releases and print mode name no origin."""
    kind = origin.get("kind", "human") if isinstance(origin, dict) else "human"
    if kind == "coordinator" and record.is_sidechain:  # a further order to a running subagent
        return "delegator"
    if is_meta or kind != "human" or record.prompt_source == "system":
        return None
    # An approved plan that opens a fresh session was written by the agent of the one before.
    return "delegator" if record.is_sidechain or record.plan_content else "user"


def typed(text: str) -> str:
    """What is left of a prompt without the harness's additions."""
    if "</" in text:
        text = _USERS_OWN.sub(r"\2", _INJECTED.sub("", text))
    text = text.strip()
    if text.startswith(_ORDER_OPENS):
        return text.removeprefix(_ORDER_OPENS).partition(_ORDER_ENDS)[0].strip()
    # The harness also writes what follows a report: where to read more, how to answer.
    return "" if text.startswith(_NOTICES) or _REPORT.match(text) else text


def prompt_text(record: Record) -> str:
    return "\n".join(b.text for b in blocks(record) if b.type == "text" and b.text)


def of_assistant(record: Record, open_calls: dict[str, str]) -> list[Part]:
    if record.is_api_error_message or (record.message and record.message.model == "<synthetic>"):
        return []
    parts: list[Part] = []
    for block in blocks(record):
        if block.type == "tool_use":
            parts.append(_report(record, block) or Part("tool_call", "", block.name, block.input))
            if block.id and block.name:
                remember(open_calls, block.id, block.name)
        elif block.thinking:
            parts.append(Part("thinking", block.thinking))
        elif block.type == "text" and block.text:
            add_text(parts, "assistant", block.text)
    return parts


def of_user(record: Record, open_calls: dict[str, str], wants_results: bool) -> list[Part]:
    text = prompt_text(record)
    if record.is_compact_summary or text.startswith(_SUMMARY):
        return [Part("summary", text)]
    if record.is_sidechain and _DIRECTIVE in text:  # the result beside it is a dummy
        return [Part("delegator", text.partition(_DIRECTIVE)[2])]
    parts: list[Part] = []
    for block in blocks(record):
        if block.type == "tool_result":
            tool = open_calls.get(block.tool_use_id or "")
            parts += (
                _refusal(record, block)
                or _answers(record, tool)
                or [Part("tool_result", text_of(block.content) if wants_results else "", tool)]
            )
            open_calls.pop(block.tool_use_id or "", None)
    if text and not (parts and text == "Tool loaded."):
        parts += _prompt(record, text)
    return parts


def _prompt(record: Record, text: str) -> list[Part]:
    if _is_delegate(record) and (messages := _FROM_TEAMMATE.findall(text)):
        # Teammates also signal to each other in JSON: idle, shut down, task assigned.
        orders = [body.strip() for _, body in messages if not body.lstrip().startswith('{"type"')]
        return [Part("delegator", order) for order in orders]
    kind = speaker(record, record.origin, record.is_meta)
    if not kind or not (text := typed(text)):
        return []
    if text.startswith("<bash-") and (shell := dict(_SHELL.findall(text))):
        if "bash-input" in shell:
            return [Part("tool_call", "", "Bash", {"command": shell["bash-input"].strip()})]
        return [Part("tool_result", "\n".join(filter(None, shell.values())), "Bash")]
    return [Part(kind, text)]


def _is_delegate(record: Record) -> bool:
    return bool(record.is_sidechain or record.teammate)


def _report(record: Record, call: Block) -> Part | None:
    """A delegate's conclusion, where it is handed over as a tool's argument."""
    if call.name in _REPORTING_TOOLS and _is_delegate(record) and isinstance(call.input, dict):
        text = call.input.get("message") or call.input.get("content")
        if isinstance(text, str):
            return Part("assistant", text)
    return None


def _refusal(record: Record, result: Block) -> list[Part]:
    reason = record.user_feedback
    # Only an error counts: a page or a file that quotes a refusal must not speak for the user.
    if not reason and result.is_error and (found := _REFUSAL.match(text_of(result.content))):
        reason = found[1].partition(_AFTER_REASON)[0]
    if not isinstance(reason, str) or not (reason := typed(reason)):
        return []
    return [] if reason.startswith(_CANNED_REASON) else [Part("user", reason)]


def _answers(record: Record, tool: str | None) -> list[Part]:
    """Each answer after its question, without which "the second one" would say nothing."""
    if tool not in ("AskUserQuestion", None):
        return []
    result = if_fits(record.tool_use_result, _Answers) or _Answers({})
    parts: list[Part] = []
    for question, answer in result.answers.items():
        chosen = answer if isinstance(answer, str) else ", ".join(answer)
        notes = (result.annotations or {}).get(question, _Annotation()).notes
        said = f"{chosen}\n{notes}" if notes and notes != chosen else chosen
        parts += [Part("assistant", question), Part("user", said)]
    return parts
