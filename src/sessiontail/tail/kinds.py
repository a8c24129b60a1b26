"""Which tail reads a file."""

from sessiontail.model import Rows
from sessiontail.tail.base import Tail
from sessiontail.tail.database import DatabaseTail
from sessiontail.tail.lines import PlainTail
from sessiontail.tail.packed import PackedTail
from sessiontail.tail.sqlite import is_database
from sessiontail.tail.whole import WholeTail

_BY_SUFFIX: dict[str, type[Tail]] = {
    ".zst": PackedTail,
    ".gz": PackedTail,
    ".json": WholeTail,
    ".md": WholeTail,
}


def open_tail(path: str, checkpoint: bytes | None = None, rows: Rows | None = None) -> Tail:
    if is_database(path):
        return DatabaseTail(path, checkpoint, rows)
    return _kind(path)(path, None if rows else checkpoint)  # a database may have been emptied


def is_packed(path: str) -> bool:
    return _kind(path) is PackedTail


def _kind(path: str) -> type[Tail]:
    return next((tail for end, tail in _BY_SUFFIX.items() if path.lower().endswith(end)), PlainTail)
