"""Changes to a specimen that know JSON: most leave it well-formed, so they reach the parser."""

import json
from collections import defaultdict
from contextlib import suppress

_MOST_RECORDS = 40
ODD_TEXTS = [
    *("", " ", "\n", "\0", "a\0b", "\x7f\x1b[2J", "\ud83d", "\u2028\ufeff", "é😀中", "²", "-1"),
    *(".", "..", "/", "//", "~", "a/b", "a/chunks", "?#%{}", ":", "C:\\", "\\\\a", "/a\0/b"),
    *("x" * 300, "/" + "x" * 300, "/a" * 2500, "😀" * 900, "9" * 5000, '"\\\x01' * 1200),
    *("0000-00-00T00:00:00.000Z", "2026-02-30T25:61:61.000Z", "9999-12-31T23:59:59-23:59"),
    *("0001-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z", "0001-01-01T00:00:00+23:59"),
    *("{}", "[]", "null", "1e999", '{"a":"\\ud800"}', "[" * 1200, "<", "</", "<a>" * 300),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1, 1.5, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, -1e18),
    *(float("nan"), float("inf"), [], {}, [None], [[]], [{}], [""], {"": None}),
    json.loads("[" * 150 + "]" * 150),
]
_ODD_BYTES = [b"\0", b"\xff", b"\xef\xbb\xbf", b"\r", b'"', b"\\", b"{", b"}", b"1e999", b"\\ud800"]


class Mutator:
    def __init__(self, seeds, words=(), mutate_bytes=None):
        """`words` are names and values to try that no seed need hold."""
        self._records = sorted({record for seed in seeds for record in seed.records})
        self._mutate_bytes = mutate_bytes
        self._values = defaultdict(list)  # what each field has been seen to hold
        for record in self._records:
            for holder, key in _places(json.loads(record)):
                self._values[key if isinstance(key, str) else ""].append(json.dumps(holder[key]))
        self._names = sorted(self._values)
        self._words = sorted({*words, *self._names})

    def mutate(self, specimen, rng):
        records = specimen.records[:_MOST_RECORDS] or [rng.choice(self._records)]
        for _ in range(rng.choice([1, 1, 2, 4])):
            at, kind = min(rng.randrange(len(records)), rng.randrange(len(records))), rng.random()
            if kind < 0.7:
                records[at] = self._edit(records[at], rng)
            elif kind < 0.8:
                records[at] = self._damage(records[at], rng)
            elif kind < 0.95:
                self._rearrange(records, at, rng)
            else:
                start = specimen.sidecar or rng.choice([*specimen.recorded_sidecars(), b"{}"])
                specimen = specimen._replace(sidecar=self._edit(start, rng).replace(b"\n", b" "))
        return specimen._replace(records=records)

    def _edit(self, record, rng):
        with suppress(ValueError, RecursionError):
            root = [json.loads(record)]
            holder, key = rng.choice(_places(root))
            kind = rng.random()
            if kind < 0.1 and holder is not root:
                del holder[key]
            elif kind < 0.25 and isinstance(holder, dict):
                name = rng.choice(rng.choice([self._names, self._words]))
                holder[name] = self._value(name, None, rng)
            else:
                holder[key] = self._value(key, holder[key], rng)
            return json.dumps(root[0], separators=(",", ":")).encode()
        return self._damage(record, rng)

    def _value(self, key, old, rng):
        kind, seen = rng.random(), self._values.get(key if isinstance(key, str) else "")
        if kind < 0.25 and seen:
            return json.loads(rng.choice(seen))
        if kind < 0.45:
            return rng.choice(ODD_VALUES)
        text = rng.choice(ODD_TEXTS if kind < 0.75 else self._words)
        if not isinstance(old, str) or rng.random() < 0.6:
            return text
        with suppress(ValueError):  # arguments and results are often JSON inside a string
            if isinstance(json.loads(old), dict | list):
                return self._edit(old.encode(), rng).decode(errors="replace")
        cut = rng.randint(0, len(old))
        return rng.choice([old[:cut], old[:cut] + text + old[cut:], text + old, old + text])

    def _damage(self, record, rng):
        cut = rng.randint(0, len(record))
        if self._mutate_bytes and rng.random() < 0.4:
            return self._mutate_bytes(record, len(record) + 32)
        spliced = record[:cut] + rng.choice(self._records)
        strayed = record[:cut] + rng.choice(_ODD_BYTES) + record[cut:]
        return rng.choice([record[:cut], spliced, strayed, record + record])

    def _rearrange(self, records, at, rng):
        other = rng.randrange(len(records))
        match rng.randrange(4):
            case 0:
                records.insert(at, rng.choice(self._records))
            case 1:
                records.insert(at, records[other])
            case 2:
                records[at], records[other] = records[other], records[at]
            case _:
                records[at : max(at, other) + 1] = [records[other]]


def _places(value, depth=0):
    """Each (holder, key) below `value`."""
    if not isinstance(value, dict | list) or depth > 8:
        return []
    keys = list(value) if isinstance(value, dict) else range(len(value))
    return [place for key in keys for place in [(value, key), *_places(value[key], depth + 1)]]
