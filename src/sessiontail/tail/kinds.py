"""Which tail reads a file."""

from sessiontail.tail.base import Tail
from sessiontail.tail.lines import PlainTail
from sessiontail.tail.packed import PackedTail
from sessiontail.tail.whole import WholeTail

_BY_SUFFIX: dict[str, type[Tail]] = {".zst": PackedTail, ".gz": PackedTail, ".json": WholeTail}


def tail_for(path: str) -> type[Tail]:
    return next((tail for end, tail in _BY_SUFFIX.items() if path.endswith(end)), PlainTail)
