"""What is kept of each part of a message. Secrets go before anything is cut short."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sessiontail.model import Kind, Line, Message, Part, Role
from sessiontail.policy.injected import is_memory_tool, without_injected
from sessiontail.policy.jsonl import split
from sessiontail.policy.redact import Redactor
from sessiontail.settings.profile import Profile
from sessiontail.settings.schema import Content

_LONGEST_BRIEF = 200  # so short that it fits one line, however it is escaped
_DEEPEST_ARGUMENT = 20
# What a call was for and what it touched. Never a file's body or a subagent's prompt.
_TELLING_ARGUMENTS = (
    *("description", "task_name", "i", "skill", "command", "cmd", "pattern", "query", "url"),
    *("file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path"),
)
_RANKS = {name: rank for rank, name in enumerate(_TELLING_ARGUMENTS)}
_ROLES: dict[Kind, Role] = {
    "user": "user",
    "assistant": "assistant",
    "delegator": "delegator",
    "thinking": "assistant",
    "tool_call": "tool",
    "tool_result": "tool",
    "summary": "summary",
}


class Kept(NamedTuple):
    lines: list[Line]
    filtered: int  # parts
    secrets: int


def redactor_for(profile: Profile) -> Redactor:
    redact, key = profile.settings.redact, profile.settings.hindsight.key
    return Redactor(redact.patterns, redact.allow, [key] if key else [])


def keep(
    messages: Iterable[Message],
    keys: Sequence[int],
    ancestor: str | None,
    content: Content,
    redactor: Redactor,
) -> Kept:
    """`keys` are those of each message in turn. A line bears its message's first."""
    lines: list[Line] = []
    left_out, is_brief = _kinds_left_out(content), content.tool_calls == "brief"
    globs = [glob.lower() for glob in content.exclude_tools]
    filtered = secrets = at = 0
    for message in messages:
        for part in message.parts:
            kind = part.kind
            if kind in left_out or (globs and _is_excluded(part, globs)):
                text = ""
            else:
                text = _call(part, is_brief) if kind == "tool_call" else _words(part)
            if not text:
                filtered += 1
                continue
            text, cut = redactor.redact(text)
            secrets += cut
            if is_brief and kind == "tool_call":
                pieces = [shorten(text, _LONGEST_BRIEF)]
            else:
                pieces = split(text)
            for piece in pieces:
                lines.append(Line(_ROLES[kind], piece, message.timestamp, keys[at], ancestor))
        at += len(message.keys)
    return Kept(lines, filtered, secrets)


def shorten(text: str, longest: int) -> str:
    """One line of at most `longest` characters."""
    line = " ".join(text[: longest * 8].split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _kinds_left_out(content: Content) -> set[Kind]:
    wanted: dict[Kind, bool] = {
        "thinking": content.thinking,
        "tool_call": content.tool_calls != "none",
        "tool_result": content.tool_results,
        "summary": content.summaries,
    }
    return {kind for kind in wanted if not wanted[kind]}


def _words(part: Part) -> str:
    text = without_injected(part.text)
    if text and part.kind == "thinking":
        return f"(thinking) {text}"
    if text and part.kind == "tool_result":
        return "" if is_memory_tool(part.tool or "") else f"{part.tool or 'tool'} returned: {text}"
    return text


def _call(part: Part, is_brief: bool) -> str:
    arguments = part.arguments or part.text
    if is_brief and isinstance(arguments, dict):
        names = sorted(_RANKS.keys() & arguments.keys(), key=_RANKS.__getitem__)
        detail = " | ".join([_flat(arguments[name]) for name in names])
    else:
        detail = _flat(arguments)
    return f"{part.tool or 'tool'}({without_injected(detail)})"


def _flat(value: object) -> str:
    return value if isinstance(value, str) else "\n".join(_fields(value, 0))


def _fields(value: object, depth: int, label: str = "") -> Iterator[str]:
    """Arguments as `name: value` lines. As JSON, escapes would hide secrets from their rules."""
    if depth > _DEEPEST_ARGUMENT:
        yield f"{label}…"
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, depth + 1, f"{key}: ")
    elif isinstance(value, list) and not all(isinstance(word, str) for word in value):
        for item in value:
            yield from _fields(item, depth + 1, label)
    else:
        yield label + (" ".join(value) if isinstance(value, list) else str(value))


def _is_excluded(part: Part, globs: Iterable[str]) -> bool:
    tool = (part.tool or "").lower()
    return _ROLES[part.kind] == "tool" and any(fnmatchcase(tool, glob) for glob in globs)
