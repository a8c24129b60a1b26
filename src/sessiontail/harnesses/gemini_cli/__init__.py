"""Gemini CLI: a log of messages and patches or, in older releases, one JSON object."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.gemini_cli.header import SUFFIXES
from sessiontail.harnesses.gemini_cli.parser import GeminiParser


def _roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp"]


def _recognises(path: PurePath, records: Sequence[Mapping[str, Any]]) -> bool:
    return any("sessionId" in record and "projectHash" in record for record in records)


ADAPTER = Adapter(
    name="gemini-cli",
    version=1,
    roots=_roots,
    recognises=_recognises,
    parser=GeminiParser,
    suffixes=SUFFIXES,
    resume="gemini --resume {id}",
)
