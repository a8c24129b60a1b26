"""A message's identity in the ledger."""

from hashlib import sha256
from struct import Struct

_first_64_bits = Struct(">q").unpack_from


def hash_keys(harness: str, keys: tuple[str, ...]) -> list[int]:
    """64 bits each, which SQLite stores as a row id.

    Among ten million keys, the chance that any two collide is three in a million.
    """
    return [_first_64_bits(sha256(f"{harness}\0{key}".encode()).digest())[0] for key in keys]
