"""OpenCode: one SQLite file for all sessions, with a row for each part of a message."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.opencode.parser import OpenCodeParser
from sessiontail.harnesses.opencode.query import PARTS


def _roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    """Files, because the folder also holds snapshots and whole worktrees."""
    folder = Path(env.get("XDG_DATA_HOME") or home / ".local/share") / "opencode"
    chosen = folder / (env.get("OPENCODE_DB") or "opencode.db")
    return [chosen, folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]


def _recognises(path: PurePath, records: Sequence[Mapping[str, Any]]) -> bool:
    return any(
        isinstance(tables := record.get("tables"), dict)
        and tables.keys() >= {"session", "message", "part"}
        for record in records
    )


ADAPTER = Adapter(
    name="opencode",
    version=1,
    roots=_roots,
    recognises=_recognises,
    parser=OpenCodeParser,
    suffixes=(".db",),
    rows=PARTS,
    resume="opencode --session {id}",
)
