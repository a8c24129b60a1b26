"""The built-in harnesses, and which of them wrote a file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import msgspec

from sessiontail.harnesses import (
    claude_code,
    codex,
    copilot_cli,
    gemini_cli,
    omp,
    opencode,
    pi,
    qwen_code,
)
from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.decode import MALFORMED, salvage

# The first that recognises a file takes it, so a format stands before one that it resembles.
BUILT_IN: tuple[Adapter, ...] = (
    omp.ADAPTER,
    pi.ADAPTER,
    qwen_code.ADAPTER,
    claude_code.ADAPTER,
    codex.ADAPTER,
    gemini_cli.ADAPTER,
    copilot_cli.ADAPTER,
    opencode.ADAPTER,
)


def detect(adapters: Iterable[Adapter], path: PurePath, head: Sequence[bytes]) -> Adapter | None:
    records = [record for line in head for record in _objects(line) if isinstance(record, dict)]
    return next((adapter for adapter in adapters if adapter.recognises(path, records)), None)


def _objects(line: bytes) -> Iterator[Any]:
    try:
        yield msgspec.json.decode(line)
    except MALFORMED:
        for record in salvage(line).records:
            with suppress(*MALFORMED):  # the two decoders differ in how deep they go
                yield msgspec.json.decode(record)
