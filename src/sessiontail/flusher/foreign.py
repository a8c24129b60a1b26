"""Tells the lines that only another machine has from earlier versions of our own."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256

import msgspec

from sessiontail.model import Line
from sessiontail.policy import jsonl
from sessiontail.policy.redact import Redactor

_TEAR = re.compile(r"://|\[REDACTED:")
_IN_A_SCHEME = string.ascii_letters + "+"


def signs(lines: Sequence[Line], moments: Iterable[tuple[int, str]] = ()) -> set[str]:
    """What gives away our lines, however they were filtered or redacted. It holds no text.

    That is their digests, also of what a tear would leave, and the times of our messages.
    `moments` has the key and the time of those that may have left no line. A time that two
    messages share says nothing: some formats give a whole session one.
    """
    times = Counter(time for _, time in {*moments, *((one.key, one.timestamp) for one in lines)})
    telling = (time for time, messages in times.items() if messages == 1)
    texts = [jsonl.encode(line) for line in lines]
    return {*telling, *map(_digest, texts), *(_digest(_stump(text)) for text in texts)}


def foreign_lines(text: str, ours: set[str], redactor: Redactor) -> list[str]:
    """Those of a document's lines that bear none of our signs, under today's redaction."""
    lines = (line for line in text.split("\n") if line and _time(line) not in ours)
    versions = ((line, _redacted(line, redactor)) for line in lines)
    return [new for old, new in versions if not {_sign(old), _sign(new)} & ours]


def merged(ours: Sequence[str], foreign: Sequence[str]) -> list[str]:
    """Each in its own order, and a foreign line before the first of ours that is later."""
    lines, waiting = [], list(reversed(foreign))
    for line in ours:
        while waiting and _time(waiting[-1]) < _time(line):
            lines.append(waiting.pop())
        lines.append(line)
    return [*lines, *reversed(waiting)]


def _redacted(line: str, redactor: Redactor) -> str:
    fields = _fields(line)
    if not isinstance(content := fields.get("content"), str):
        return redactor.clean(line)
    content, secrets = redactor.redact(content)
    return jsonl.to_json(fields | {"content": content}) if secrets else line


def _sign(line: str) -> str:
    return _digest(line if _fields(line) else _stump(line))


def _stump(line: str) -> str:
    """The server's redaction of a URL runs to the next space, and can take the end of the line."""
    return _TEAR.split(line, maxsplit=1)[0].rstrip(_IN_A_SCHEME)


def _time(line: str) -> str:
    return str(_fields(line).get("timestamp"))


def _fields(line: str) -> dict[str, object]:
    try:
        return msgspec.json.decode(line, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError):
        return {}


def _digest(line: str) -> str:
    return sha256(line.encode()).hexdigest()[:16]
