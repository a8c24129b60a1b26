"""Which files have changed since they were read. The ledger knows, so it costs no memory."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from sessiontail.harnesses.adapter import Adapter
from sessiontail.ledger import Ledger
from sessiontail.watch.sweep import Found

_FILES_PER_QUERY = 200


class Changes:
    def __init__(self, ledger: Ledger, adapters: Mapping[str, Adapter]) -> None:
        self._files = ledger.files
        self._by_format = {name: reader_name(adapter) for name, adapter in adapters.items()}
        # A file that no adapter knew is looked at again when the adapters have changed.
        self.nobody = " ".join(self._by_format.values())
        self._readers = {self.nobody, *self._by_format.values()}
        self._unreadable: dict[str, Found] = {}

    def note_unreadable(self, found: Found) -> None:
        """It is tried again when it changes, or by the next run."""
        self._unreadable[found.path] = found

    def is_unreadable(self, found: Found) -> bool:
        return self._unreadable.get(found.path) == found

    def among(self, files: Iterable[Found]) -> Iterator[Found]:
        files = iter(files)
        while some := list(islice(files, _FILES_PER_QUERY)):
            read = self._files.stamps([found.path for found in some])
            for found in some:
                if not self._is_done(found, *read.get(found.path, ("", ""))):
                    yield found

    def _is_done(self, found: Found, stamp: str, reader: str) -> bool:
        if stamp != stamp_text(found):
            return self.is_unreadable(found)
        return reader == self._by_format[found.format] if found.format else reader in self._readers


def reader_name(adapter: Adapter) -> str:
    return f"{adapter.name}/{adapter.version}"


def stamp_text(found: Found) -> str:
    return "{} {} {} {}".format(*found.stamp)
