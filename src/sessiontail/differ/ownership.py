"""Whose a message is, when the archive does not hold it yet."""

from collections.abc import Callable
from typing import NamedTuple

from sessiontail.model import Document


class Verdict(NamedTuple):
    owner: Document
    held_by: Document | None  # the excluded session that keeps it out of the archive


def judge(
    holder: Document,
    claimant: Document | None,
    ancestor: Document | None,
    bank_of: Callable[[Document], str | None],
) -> Verdict:
    """Decide on a message that was met in `holder`'s file.

    `claimant` owned it while it was held back. `ancestor` is where the file says it was copied
    from. `bank_of` gives None for an excluded session. Ancestors' own files have been read.
    """
    origin = claimant or ancestor or holder
    bank = bank_of(holder)
    if bank is None:
        return Verdict(origin, held_by=holder)
    if origin is holder:
        return Verdict(holder, held_by=None)
    if bank_of(origin) is None:
        return Verdict(origin, held_by=origin)
    said_it_itself = claimant is not None and claimant.started_at is not None
    if said_it_itself or bank_of(origin) != bank:
        return Verdict(origin, held_by=None)
    return Verdict(holder, held_by=None)  # the ancestor's own copy is gone, so this one adopts it
