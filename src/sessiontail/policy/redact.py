"""Finds secrets in text and replaces each with a mark that names the rule."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import re2

from sessiontail.policy.secrets.rules import RULES, Rule
from sessiontail.policy.secrets.values import bare_value
from sessiontail.regex import regex

_CUSTOM, _OWN_KEY = "custom", "hindsight-key"
_SHORTEST_LITERAL = 6  # Anything shorter, such as "none", would be cut out of ordinary words.
_PASSES = 4


class _Secret(NamedTuple):
    start: int
    end: int
    rule: str


class Redactor:
    """The built-in rules, plus the user's `patterns` and exact `literals`, less what is `allow`ed.

    All matching is on UTF-8 bytes: given a `str`, re2 spends longer on offsets than on the search.
    """

    def __init__(
        self, patterns: Sequence[str] = (), allow: Sequence[str] = (), literals: Sequence[str] = ()
    ) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._allow = [_compile(pattern) for pattern in allow]
        self._literals = [_encode(text) for text in literals if len(text) >= _SHORTEST_LITERAL]

    def redact(self, text: str) -> tuple[str, int]:
        """The text without its secrets, and how many were cut. A second call changes nothing."""
        data = _encode(text)
        if not (found := self._find(data)):
            return text, 0
        count = 0
        # Cutting one secret can expose another that was joined to it.
        for _ in range(_PASSES):
            data, cut = _replace(data, found)
            count += cut
            if not (cut and (found := self._find(data))):
                break
        return _decode(data), count

    def clean(self, text: str) -> str:
        return self.redact(text)[0]

    def _find(self, data: bytes) -> list[_Secret]:
        found: list[_Secret] = []
        if hinted := _hints().Match(data):
            for index in sorted(hinted):
                found += _by_rule(RULES[index], data)
        for pattern in self._patterns:
            found += _by_pattern(pattern, data)
        if found and self._allow:
            found = self._not_allowed(found, data)
        for literal in self._literals:
            start = data.find(literal)
            while start >= 0:
                found.append(_Secret(start, start + len(literal), _OWN_KEY))
                start = data.find(literal, start + len(literal))
        return found

    def _not_allowed(self, found: list[_Secret], data: bytes) -> list[_Secret]:
        return [
            secret
            for secret in found
            if not any(allow.fullmatch(data[secret.start : secret.end]) for allow in self._allow)
        ]


def _by_pattern(pattern: Any, data: bytes) -> Iterator[_Secret]:
    spans = (match.span(min(pattern.groups, 1)) for match in pattern.finditer(data))
    return (_Secret(start, end, _CUSTOM) for start, end in spans if start < end)


def _by_rule(rule: Rule, data: bytes) -> Iterator[_Secret]:
    pattern, position = _compile(rule.pattern), 0
    while match := pattern.search(data, position):
        start, end = match.span(match.lastindex)
        value, is_secret = _decode(data[start:end]), rule.is_secret
        if rule.is_bare_secret and match.lastindex == pattern.groups:
            value, is_secret = bare_value(value), rule.is_bare_secret
            end = start + len(_encode(value))
        if value and is_secret(value) and not _is_cleared(rule, data, start):
            yield _Secret(start, end, rule.name)
            position = end
        else:  # A harmless value can hold a secret, as in `token=none?password=…`.
            position = start if rule.is_bare_secret else end


def _is_cleared(rule: Rule, data: bytes, start: int) -> bool:
    before = data[max(start - 32, 0) : start]
    return bool(rule.unless_after and _compile(rule.unless_after).search(before))


def _replace(data: bytes, found: list[_Secret]) -> tuple[bytes, int]:
    """Overlapping finds become one mark, named by the first. Earlier marks are not secrets."""
    marks = [match.span() for match in _compile(_MARK).finditer(data)]

    def past_mark(position: int) -> int:
        index = bisect_right(marks, position, key=lambda mark: mark[0]) - 1
        return max(position, marks[index][1]) if index >= 0 else position

    pieces: list[bytes] = []
    position = 0
    for start, end, rule in sorted(found, key=lambda secret: secret.start):
        if past_mark(start) > start:
            continue
        if start >= position:
            pieces += data[position:start], f"[REDACTED:{rule}]".encode()
        position = max(position, end, past_mark(end - 1))
    return b"".join([*pieces, data[position:]]), len(pieces) // 2


_MARK = rf"\[REDACTED:(?:{'|'.join([_CUSTOM, _OWN_KEY, *(rule.name for rule in RULES)])})\]"


@cache
def _hints() -> Any:
    """One pass that says which rules could match. For most text that is none."""
    hints = re2.Set.SearchSet()
    for rule in RULES:
        hints.Add(rule.hint)
    hints.Compile()
    return hints


@cache
def _compile(pattern: str) -> Any:
    return regex(_encode(pattern))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
