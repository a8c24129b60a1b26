"""GitHub Copilot CLI: a log of events, with those of subagents among them."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.copilot_cli.parser import CopilotParser


def _roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get("COPILOT_HOME") or home / ".copilot") / "session-state"]


def _recognises(path: PurePath, records: Sequence[Mapping[str, Any]]) -> bool:
    return any(
        record.get("type") in ("session.start", "user.message", "assistant.message")
        and record.keys() >= {"data", "id", "parentId"}
        for record in records
    )


ADAPTER = Adapter(
    name="copilot-cli",
    version=1,
    roots=_roots,
    recognises=_recognises,
    parser=CopilotParser,
    resume="copilot --resume {id}",
)
