"""The slow path for records that the fast decoder rejects, and shapes that formats share."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar, cast

import msgspec

# Half an emoji, a NaN or a stray byte is enough for one of these, even beside real words.
MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

# In a union with a record's type, it lets a line that is other JSON be skipped, not reported.
NotAnObject = list[msgspec.Raw] | str | float | bool | None
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
Shape = TypeVar("Shape")

_MOST_FALSE_STARTS = 200  # bounds the work that one damaged line can cause
_lenient = json.JSONDecoder(
    strict=False,
    parse_constant=lambda _: None,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else None,
)
_PADDING = re.compile(r"[\s\0\ufeff]*")
_LAST_COMMA = re.compile(r",\s?\}\s{0,3}\Z")  # as an edit by hand leaves
# Inside a record, an object follows a colon, a comma or a bracket. So may a record after a cut.
_OBJECT = re.compile(r'\{\s*"')


class Salvage(NamedTuple):
    records: list[bytes]
    complete: bool  # nothing but padding was left over


def salvage(line: bytes) -> Salvage:
    """Find the whole records in a line that was cut, spliced, padded or badly encoded."""
    text = _LAST_COMMA.sub("}", line.decode("utf-8", "replace"))
    records: list[bytes] = []
    position = _skip_padding(text, 0)
    while position < len(text):
        try:
            value, end = _lenient.raw_decode(text, position)
            records.append(_encode(value))
        except (ValueError, RecursionError):
            return Salvage(records + _after_cut(text, position + 1), complete=False)
        position = _skip_padding(text, end)
    return Salvage(records, complete=True)


def _after_cut(text: str, position: int) -> list[bytes]:
    """The records that follow a cut one: the first run of objects that reaches the line's end."""
    for _, start in zip(range(_MOST_FALSE_STARTS), _OBJECT.finditer(text, position), strict=False):
        try:
            return list(_run(text, start.start()))
        except (ValueError, RecursionError):
            continue
    return []


def _run(text: str, position: int) -> Iterator[bytes]:
    while position < len(text):
        value, end = _lenient.raw_decode(text, position)
        yield _encode(value)
        position = _skip_padding(text, end)


def _skip_padding(text: str, position: int) -> int:
    padding = _PADDING.match(text, position)
    return padding.end() if padding else position


def _encode(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


class _TextBlock(msgspec.Struct, gc=False):
    text: object = None


_content = msgspec.json.Decoder(str | list[_TextBlock | str] | _TextBlock | None)


def text_of(content: msgspec.Raw) -> str:
    """The text in a string or a list of blocks, without building the images among them."""
    value = _content.decode(content) if len(content) else None
    blocks = value if isinstance(value, list) else [value]
    texts = (block.text if isinstance(block, _TextBlock) else block for block in blocks)
    return "\n".join(text for text in texts if isinstance(text, str) and text)


# Given a type instead, msgspec would work it out anew for each call.
_decoder: Callable[[type], msgspec.json.Decoder[object]] = cache(msgspec.json.Decoder)


def if_fits(data: str | bytes | msgspec.Raw, shape: type[Shape]) -> Shape | None:
    """Decode what may be missing, half written or of another shape."""
    try:
        return cast(Shape, _decoder(shape).decode(data))
    except MALFORMED:
        return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
