"""A session as Markdown."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from sessiontail import timestamps
from sessiontail.model import Line
from sessiontail.policy.jsonl import split


def markdown(lines: Sequence[Line]) -> Iterator[str]:
    """Its blocks. A heading starts each turn, and tool calls stand in the assistant's."""
    for speaker, turn in groupby(_rejoined(lines), _speaker):
        said = list(turn)
        yield f"## {speaker.capitalize()}, {timestamps.local(said[0].timestamp)}"
        for is_tool, run in groupby(said, lambda line: line.role == "tool"):
            texts = [line.content.replace("\r\n", "\n") for line in run]
            yield from [_fenced("\n".join(texts))] if is_tool else texts


def _speaker(line: Line) -> str:
    return "assistant" if line.role == "tool" else line.role


def _rejoined(lines: Sequence[Line]) -> Iterator[Line]:
    """Undoes the cuts that made a long text fit the server's chunks."""
    pieces: list[str] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        pieces.append(line.content)
        if not following or not _continues(line, following):
            yield Line(line.role, "".join(pieces), line.timestamp)
            pieces = []


def _continues(line: Line, following: Line) -> bool:
    same_part = (line.key, line.role) == (following.key, following.role)
    return same_part and split(line.content + following.content)[0] == line.content


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
