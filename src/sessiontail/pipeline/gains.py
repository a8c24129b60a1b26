"""What one transaction adds to the keys and the archive. It is written at once, at the end."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from sessiontail.ledger import Ledger
from sessiontail.ledger.keys import Claim
from sessiontail.model import Line

Counted = Literal["lines", "copies", "filtered", "secrets"]
Tally = defaultdict[int, Counter[Counted]]  # by document number


class Gains:
    def __init__(self, ledger: Ledger, keys: Iterable[int]) -> None:
        """`keys` are all that will be asked for."""
        self._ledger = ledger
        self.claims = ledger.keys.claims(keys)
        self._new_claims: dict[int, Claim] = {}
        self.lines: defaultdict[int, list[Line]] = defaultdict(list)  # by document
        self.tally: Tally = defaultdict(Counter)

    def are_new(self, keys: list[int]) -> bool:
        return len(set(keys)) == len(keys) and self.claims.keys().isdisjoint(keys)

    def record(self, keys: list[int], claim: Claim) -> None:
        claims = dict.fromkeys(keys, claim)
        self.claims |= claims
        self._new_claims |= claims

    def write(self) -> None:
        self._ledger.keys.save(self._new_claims)
        self._ledger.lines.add(self.lines)
