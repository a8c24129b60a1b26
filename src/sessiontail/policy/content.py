"""What is kept of each part of a message. Secrets go before anything is cut short."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from sessiontail.model import Part, Role
from sessiontail.policy.injected import is_memory_tool, without_injected
from sessiontail.policy.redact import Redactor
from sessiontail.settings.profile import Profile
from sessiontail.settings.schema import Content

_LONGEST_BRIEF = 200
_DEEPEST_ARGUMENT = 20
# What a call was for and what it touched. Never a file's body or a subagent's prompt.
_TELLING_ARGUMENTS = (
    *("description", "task_name", "i", "skill", "command", "cmd", "pattern", "query", "url"),
    *("file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path"),
)


Kept = tuple[Role, str, int]  # the text, and how many secrets were cut from it


def redactor_for(profile: Profile) -> Redactor:
    redact, key = profile.settings.redact, profile.settings.hindsight.key
    return Redactor(redact.patterns, redact.allow, [key] if key else [])


def keep(part: Part, content: Content, redactor: Redactor) -> Kept | None:
    kind = part.kind
    if kind == "tool_call":
        return _call(part, content, redactor)
    role: Role
    if kind == "tool_result":
        if (
            not content.tool_results
            or _is_excluded(part, content)
            or is_memory_tool(part.tool or "")
        ):
            return None
        role, label = "tool", f"{part.tool or 'tool'} returned: "
    elif kind == "thinking":
        if not content.thinking:
            return None
        role, label = "assistant", "(thinking) "
    elif kind == "summary" and not content.summaries:
        return None
    else:
        role, label = kind, ""
    text = without_injected(part.text)
    return (role, *redactor.redact(label + text)) if text else None


def shorten(text: str, longest: int) -> str:
    """One line of at most `longest` characters."""
    line = " ".join(text[: longest * 8].split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _call(part: Part, content: Content, redactor: Redactor) -> Kept | None:
    if content.tool_calls == "none" or _is_excluded(part, content):
        return None
    arguments, brief = part.arguments or part.text, content.tool_calls == "brief"
    if brief and isinstance(arguments, dict):
        detail = " | ".join([_flat(arguments[k]) for k in _TELLING_ARGUMENTS if k in arguments])
    else:
        detail = _flat(arguments)
    text, secrets = redactor.redact(f"{part.tool or 'tool'}({without_injected(detail)})")
    return "tool", shorten(text, _LONGEST_BRIEF) if brief else text, secrets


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


def _is_excluded(part: Part, content: Content) -> bool:
    globs = content.exclude_tools
    return bool(globs) and any(fnmatchcase((part.tool or "").lower(), g.lower()) for g in globs)
