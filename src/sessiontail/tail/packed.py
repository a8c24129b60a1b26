"""The tail of a compressed file. It is written once, so it is read from the top if it changes."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from typing import IO, cast

from sessiontail.errors import UnreadableError
from sessiontail.tail.lines import LineTail

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class PackedTail(LineTail):
    def __init__(self, path: str, checkpoint: bytes | None) -> None:
        is_zstd = path.lower().endswith(".zst")
        stream = zstd.open(path) if is_zstd else gzip.open(path)  # noqa: SIM115
        super().__init__(path, cast(IO[bytes], stream))

    def records(self) -> Iterator[bytes | None]:
        try:
            yield from super().records()
        except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError):
            raise UnreadableError("the compressed data is cut short or damaged") from None
