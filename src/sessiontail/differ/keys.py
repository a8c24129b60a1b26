"""A message's identity in the ledger."""

from collections.abc import Iterable
from hashlib import sha256
from struct import Struct

from sessiontail.model import Message

_FIRST_64_BITS = Struct(">q24x")


def hash_keys(harness: str, messages: Iterable[Message]) -> list[int]:
    """All their keys, in order. Each gets 64 bits, which SQLite stores as a row id.

    Among ten million keys, the chance that any two collide is three in a million.
    """
    digests = [
        sha256(f"{harness}\0{key}".encode()).digest()
        for message in messages
        for key in message.keys
    ]
    return [key for (key,) in _FIRST_64_BITS.iter_unpack(b"".join(digests))]
