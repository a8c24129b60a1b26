"""A document's text, and how the server cuts and charges for it.

The encoding must never change: the server extracts again every chunk whose bytes differ.
"""

from collections.abc import Iterable, Sequence

import msgspec

from sessiontail.model import Line

CHUNK_SIZE = 3000  # the server's default `retain_chunk_size`, in characters
PROMPT_SIZE = 12_700  # what the server puts before each chunk that it shows to its LLM
_BYTES_PER_TOKEN = 4
_ENVELOPE = len('{"role":"assistant","content":"","timestamp":"2026-03-01T09:00:00.000Z"}\n')
_ROOM = CHUNK_SIZE - _ENVELOPE
_ALWAYS_FITS = _ROOM // len("\\u0000")
# The server drops a raw DEL, and all from "⟦hs-att:" to the next "⟧", even across lines.
# Some readers break lines at the other three.
_ESCAPES = {character: f"\\u{ord(character):04x}" for character in "\x7f⟦\x85\u2028\u2029"}


def encode(line: Line) -> str:
    return to_json({"role": line.role, "content": line.content, "timestamp": line.timestamp})


def to_json(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    for character, escape in _ESCAPES.items():
        if character in text:
            text = text.replace(character, escape)
    return text


def split(text: str) -> list[str]:
    """Pieces that each fit a chunk as a line. The server's own pieces would carry no role."""
    pieces, start = [], 0
    while len(text) - start > _ALWAYS_FITS:
        piece = text[start : start + _ROOM]
        while (size := len(to_json(piece)) - 2) > _ROOM:
            piece = piece[: len(piece) * _ROOM // size]
        if start + len(piece) == len(text):
            break
        pieces.append(piece[: _last_break(piece)])
        start += len(pieces[-1])
    pieces.append(text[start:])
    return pieces


def chunk_starts(lines: Sequence[str], size: int = CHUNK_SIZE) -> list[int]:
    """The index of the first line of each chunk that the server will make."""
    starts: list[int] = []
    filled = size
    for index, line in enumerate(lines):
        filled += len(line) + 1
        if filled > size:
            starts.append(index)
            filled = len(line) + 1
    return starts


def tokens(lines: Iterable[str]) -> int:
    return -(-sum(len(line.encode()) + 1 for line in lines) // _BYTES_PER_TOKEN)


def llm_tokens(lines: Sequence[str], known: int = 0, size: int = CHUNK_SIZE) -> int:
    """What the server's LLM reads when a document of `known` lines grows to `lines`."""
    if known >= len(lines):
        return 0
    starts = chunk_starts(lines, size)
    changed = starts[sum(start <= known for start in starts) - 1 :]
    return tokens(lines[changed[0] :]) + len(changed) * PROMPT_SIZE // _BYTES_PER_TOKEN


def _last_break(piece: str) -> int:
    for gap in ("\n", ". ", " "):
        if (at := piece.rfind(gap, len(piece) * 3 // 4)) >= 0:
            return at + len(gap)
    return len(piece)
