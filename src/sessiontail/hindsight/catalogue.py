"""Finds a bank's documents by keys of the caller's choosing, without listing it each time."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sessiontail.hindsight.wire import Listed

Keys = Callable[[Listed], Iterable[str]]

_FRESH_SECONDS = 60


@dataclass
class _Index:
    ids: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    newest: str = ""
    fresh_until: float = 0


class Catalogue:
    def __init__(
        self,
        listing: Callable[[str], Iterable[Listed]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._listing, self._clock = listing, clock
        self._indexes: defaultdict[tuple[str, Keys], _Index] = defaultdict(_Index)

    def find(self, bank: str, keys_of: Keys, wanted: Iterable[str]) -> list[str]:
        """The ids of the documents that have one of the `wanted` keys. Some may be gone."""
        index = self._indexes[bank, keys_of]
        if self._clock() >= index.fresh_until:
            self._catch_up(index, bank, keys_of)
        return sorted({id for key in wanted for id in index.ids.get(key, ())})

    def _catch_up(self, index: _Index, bank: str, keys_of: Keys) -> None:
        """The server lists the latest write first, so only the first look reads to the end."""
        newest = index.newest
        for listed in self._listing(bank):
            if listed.updated_at < index.newest:
                break
            newest = max(newest, listed.updated_at)
            for key in keys_of(listed):
                index.ids[key].add(listed.id)
        index.newest, index.fresh_until = newest, self._clock() + _FRESH_SECONDS
