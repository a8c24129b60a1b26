"""A file may name its ancestor by only the start of an id."""

from collections.abc import Iterable

from sessiontail.model import PARTIAL, document_id


def completed(harness: str, session_id: str, known: Iterable[str]) -> str:
    """The first of the `known` session or document ids that it may stand for, or else itself."""
    start = session_id.removesuffix(PARTIAL)
    ids = (each.removeprefix(document_id(harness, "")) for each in known)
    whole = (each for each in ids if ":" not in each and not each.endswith(PARTIAL))
    return next((each for each in whole if each.startswith(start)), session_id)
