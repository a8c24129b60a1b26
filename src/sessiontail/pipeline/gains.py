"""What one transaction adds to the keys and the archive. It is written at once, at the end."""

from collections import defaultdict
from collections.abc import Iterable

from sessiontail.ledger import Ledger
from sessiontail.ledger.messages import Claim
from sessiontail.model import Line


class Gains:
    def __init__(self, ledger: Ledger, keys: Iterable[int]) -> None:
        """`keys` are all that will be asked for."""
        self._ledger = ledger
        self.claims = ledger.keys.claims(keys)
        self._new_claims: dict[int, Claim] = {}
        self.lines: defaultdict[int, list[Line]] = defaultdict(list)  # by document

    def claim_on(self, keys: list[int]) -> Claim | None:
        for key in keys:
            if key in self.claims:
                return self.claims[key]
        return None

    def record(self, keys: list[int], claim: Claim) -> None:
        for key in keys:
            self.claims[key] = self._new_claims[key] = claim

    def write(self) -> None:
        self._ledger.keys.save(self._new_claims)
        self._ledger.lines.add(self.lines)
