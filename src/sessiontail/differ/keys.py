"""A message's identity in the ledger."""

from hashlib import sha256


def hash_keys(harness: str, keys: tuple[str, ...]) -> list[int]:
    """64 bits each, which SQLite stores as a row id.

    Among ten million keys, the chance that any two collide is three in a million.
    """
    return [
        int.from_bytes(sha256(f"{harness}\0{key}".encode()).digest()[:8], signed=True)
        for key in keys
    ]
