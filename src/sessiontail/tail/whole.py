"""The tail of a file that is one record, written anew at each change."""

import os
from collections.abc import Iterator

from sessiontail.tail.base import LONGEST_RECORD, Tail


class WholeTail(Tail):
    def records(self) -> Iterator[bytes | None]:
        self.position, self.line = os.path.getsize(self.path), 1
        if self.position > LONGEST_RECORD:
            yield None
            return
        with open(self.path, "rb") as file:
            record = file.read()
        if record.strip():
            yield record
