"""Recognises recalled memories and reminders, which would feed the bank its own output."""

import re
from collections import defaultdict
from collections.abc import Iterator

WRAPPERS = (
    "hindsight_bank",
    "hindsight_knowledge",
    "hindsight_knowledge_refresh",
    "hindsight_memories",
    "hindsight_memory",
    "hindsight-memory",
    "hindsight-mental-models",
    "hook_prompt",
    "memories",
    "mental_models",
    "relevant_memories",
    "remember",
    "system-reminder",
    "user_feedback",
)

# Attributes must have values, so that prose after "<remember " is not taken for a tag.
_ATTRIBUTE = r"""\s++[\w:-]++=(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|(?:(?!&[gl]t;)[^<>\n])++)"""
_TAG = re.compile(
    rf"(?:<|&lt;)(?P<closes>/)?(?P<name>{'|'.join(WRAPPERS)})(?:{_ATTRIBUTE}){{0,20}}+\s*+(?:>|&gt;)"
)

_MEMORY_SERVERS = {"hindsight", "mem0", "openmemory", "sessiontail", "supermemory"}
_MEMORY_NOUNS = {"memory", "memories"}
_READING_VERBS = {"get", "list", "nodes", "query", "read", "retrieve", "search"}


def without_injected(text: str) -> str:
    """The text less its closed wrappers, stripped. A tag that is only mentioned stays."""
    # One character is far quicker to look for than two.
    if not (("<" in text and "</" in text) or ("&" in text and "&lt;/" in text)):
        return text.strip()
    kept, position = [], 0
    for start, end in sorted(_blocks(text)):
        kept.append(text[position:start])
        position = max(position, end)
    return "".join([*kept, text[position:]]).strip()


def is_memory_tool(name: str) -> bool:
    """Whether this tool's results are recalled memories.

    Harnesses join a server's name to a tool's with `__`, `_`, `-`, `.` or `/`, so go by the words.
    """
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if not words:
        return False
    if "recall" in words or words[-1] == "reflect" or words == ["memory"]:
        return True
    if not _MEMORY_SERVERS.isdisjoint(words) or {"mental", "model"} <= _singular(words):
        return True
    about_memory = not _MEMORY_NOUNS.isdisjoint(words) and "usage" not in words
    return about_memory and not _READING_VERBS.isdisjoint(words)


def _singular(words: list[str]) -> set[str]:
    return {word.removesuffix("s") for word in words}


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Pairs each closing tag with the nearest opening one, so an earlier mention is left over.

    A tag with a line to itself outranks one within a line, which is how a block that mentions
    its own tag still goes whole.
    """
    standalone: defaultdict[str, list[int]] = defaultdict(list)
    inline: dict[str, re.Match[str]] = {}
    for tag in _TAG.finditer(text):
        name, (start, end) = tag["name"], tag.span()
        if _is_quoted(text, start, end):
            continue
        if not tag["closes"]:
            if _starts_line(text, start) and _ends_line(text, end):
                standalone[name].append(start)
                inline.pop(name, None)
            else:
                inline[name] = tag
            continue
        opener = inline.pop(name, None)
        if standalone[name] and (
            not opener or (_starts_line(text, start) and not _ends_line(text, opener.end()))
        ):
            yield standalone[name].pop(), end
        elif opener and not _is_quoted(text, opener.start(), end):
            yield opener.start(), end


def _is_quoted(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] == "`" == text[end : end + 1]


def _starts_line(text: str, position: int) -> bool:
    return position == 0 or text[position - 1] == "\n"


def _ends_line(text: str, position: int) -> bool:
    return text.startswith(("\n", "\r\n"), position)
