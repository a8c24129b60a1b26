"""What every kind of tail offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

LONGEST_RECORD = 128 * 1024 * 1024


class Tail(ABC):
    """One pass over a file. Reading again is always safe, so a checkpoint is only a cache."""

    resumed = False  # it goes on from the checkpoint that it was given
    why_reread: str | None = None  # how the file no longer fits that checkpoint
    position = 0  # of the latest record: what is written later has a higher one
    line = 0  # of the latest record, for reports
    unfinished = b""  # what follows the last whole record, once `records` has ended

    def __init__(self, path: str, checkpoint: bytes | None) -> None:
        self.path = path

    def unread(self, size: int) -> int:
        """About how many bytes of a file of this size lie ahead."""
        return size - self.position

    @abstractmethod
    def records(self) -> Iterator[bytes | None]:
        """Each whole record, or None for one that is longer than `LONGEST_RECORD`."""

    def checkpoint(self) -> bytes | None:
        """Where a later pass can go on after the latest record."""
        return None

    def close(self) -> None:  # noqa: B027 - not every tail keeps a file open
        pass
