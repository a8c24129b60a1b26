"""Codex: a rollout file for each thread and subagent, in four generations of one format.

Codex resumes an old thread in its old form, so each line is read by its fields, not by a release.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.codex.names import FOLDERS
from sessiontail.harnesses.codex.parser import CodexParser


def _roots(home: Path, environment: Mapping[str, str]) -> list[Path]:
    root = Path(environment.get("CODEX_HOME") or home / ".codex")
    return [root / folder for folder in FOLDERS]


def _recognises(path: PurePath, records: Sequence[Mapping[str, Any]]) -> bool:
    return any(
        record.get("type") in ("session_meta", "response_item") and "payload" in record
        for record in records
    ) or any(
        "type" not in record and {"id", "timestamp", "instructions"} <= record.keys()
        for record in records[:1]
    )


ADAPTER = Adapter(
    name="codex",
    version=1,
    roots=_roots,
    recognises=_recognises,
    parser=CodexParser,
    suffixes=(".jsonl", ".jsonl.zst"),
    resume="codex resume {id}",
)
