"""Keeps forgotten sessions' messages theirs, though the state and their own files are gone.

A fork may not say whose history it copied. So the user's choices hold the keys, which are hashes.
"""

import struct
from collections.abc import Sequence

from sessiontail.ledger import Ledger
from sessiontail.ledger.keys import Claim
from sessiontail.model import Document
from sessiontail.settings.choices import Choices

_KEY = struct.Struct(">q")


def packed(keys: Sequence[int]) -> bytes:
    return b"".join(map(_KEY.pack, sorted(keys)))


def claim_forgotten(ledger: Ledger, choices: Choices) -> None:
    for id, choice in choices.items():
        keys = [key for (key,) in _KEY.iter_unpack(choice.keys)]
        if len(ledger.keys.claims(keys)) == len(keys):
            continue
        with ledger.transaction():
            harness, _, rest = id.partition(":")
            stand_in = Document(id=id, harness=harness, session_id=rest)
            document = ledger.documents.find(id) or ledger.documents.add(stand_in)
            free = set(keys) - ledger.keys.claims(keys).keys()
            ledger.keys.save(dict.fromkeys(free, Claim(document.number, archived=False)))
