"""Finds the user's words in a `user` item, where Codex puts much text of its own."""

import re

from msgspec import Struct

from sessiontail.harnesses.codex.records import Item
from sessiontail.harnesses.decode import if_fits
from sessiontail.model import Kind, Part

SUMMARY_PREAMBLE = "Another language model started to solve this problem"

_INJECTED_STARTS = (
    "# AGENTS.md instructions",
    "Generate a file named AGENTS.md that serves as a contributor guide",  # what /init sends
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged for potentially high-risk",
    SUMMARY_PREAMBLE,
)
_INJECTED_TAG = re.compile(
    r"<(environment_context|user_instructions|skill|subagent_notification|user_action|turn_aborted"
    r"|codex_internal_context|goal_context|recommended_plugins|heartbeat|external_\w+)[ >]"
)
_ATTACHMENT_LABEL = re.compile(r"</?(image|audio)( name=[^\n]*)?>")
_EDITOR_STARTS = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_CWD = re.compile(r"<cwd>([^<\n]+)</cwd>|^Current working directory: (.+)", re.MULTILINE)
_GOAL = re.compile(r'^User set the goal: (".*")$', re.MULTILINE)


class _Reply(Struct):
    answer: str


class _Choice(Struct):
    answers: list[str]


class _Choices(Struct):
    answers: dict[str, _Choice]


def parts(item: Item, speaker: Kind) -> list[Part]:
    blocks = item.content or []
    kinds = item.origin and item.origin.content_item_kinds
    if not isinstance(kinds, list) or len(kinds) != len(blocks):
        kinds = ["unknown"] * len(blocks)
    words: list[str] = []
    escapes: list[Part] = []
    for block, kind in zip(blocks, kinds, strict=True):
        text = (block.text or "").strip()
        if kind != "user.text" and text.startswith("<user_shell_command>"):
            escapes += _shell_escape(text)
        elif own := _own_words(text, kind):
            words.append(own)
    return [Part(speaker, "\n".join(words)), *escapes] if words else escapes


def answers(output: str) -> str:
    """What the user chose or typed, from the result of `request_user_input`."""
    choices = if_fits(output, _Choices)
    chosen = choices.answers.values() if choices else ()
    return "\n".join(text.removeprefix("user_note: ") for one in chosen for text in one.answers)


def cwd(text: str) -> str | None:
    """The folder that injected text names, for a file whose header does not."""
    found = _CWD.search(_inside(text, "environment_context"))
    return found[1] or found[2] if found else None


def _own_words(text: str, kind: object) -> str:
    if text.startswith("<send_user_message_question_reply>"):
        replies = if_fits(_inside(text, "send_user_message_question_reply"), list[_Reply])
        return "\n".join(reply.answer for reply in replies) if replies else text
    if text.startswith('<codex_internal_context source="user_goal">'):
        goal = _GOAL.search(text)
        return (if_fits(goal[1], str) if goal else None) or ""
    if kind == "unknown":
        text = _without_injected(text)
    elif kind not in ("user.text", "user.answered_question"):
        return ""
    if text.startswith(_EDITOR_STARTS):
        return _REQUEST.split(text)[-1].strip()
    return "" if _ATTACHMENT_LABEL.fullmatch(text) else text


def _without_injected(text: str) -> str:
    # Codex closes its tags. One that is left open is the user's, talking about it.
    while (tag := _INJECTED_TAG.match(text)) and (closing := f"</{tag[1]}>") in text:
        text = text.rpartition(closing)[2].lstrip()
    return "" if text.startswith(_INJECTED_STARTS) else text


def _shell_escape(text: str) -> list[Part]:
    command = _inside(text.partition("<result>")[0], "command")
    return [
        Part("tool_call", tool="shell", arguments={"command": command}),
        Part("tool_result", _inside(text, "result"), "shell"),
    ]


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()
