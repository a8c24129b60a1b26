"""pi: a header, then a tree of entries."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import msgspec

from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.decode import MALFORMED
from sessiontail.harnesses.pi.parser import PiParser


def folder_from(value: object, home: Path) -> Path | None:
    """A folder that a setting names. A relative one is of no use: it follows the harness's cwd."""
    if not isinstance(value, str):
        return None
    path = home / value[2:] if value == "~" or value.startswith("~/") else Path(value)
    return path if path.is_absolute() else None


def agent_folder(home: Path, env: Mapping[str, str], default: Path) -> Path:
    named = env.get("PI_CODING_AGENT_DIR")
    return folder_from(named, home) or Path(named or default)


def _roots(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    agent = agent_folder(home, env, home / ".pi" / "agent")
    yield agent / "sessions"
    for setting in (env.get("PI_CODING_AGENT_SESSION_DIR"), _session_dir_setting(agent)):
        if folder := folder_from(setting, home):
            yield folder


def _session_dir_setting(agent: Path) -> object:
    try:
        text = (agent / "settings.json").read_text("utf-8-sig")
        return msgspec.json.decode(text, type=dict).get("sessionDir")
    except (OSError, *MALFORMED):
        return None


def has_header(path: PurePath, head: Sequence[Mapping[str, Any]]) -> bool:
    return any(record.get("type") == "session" and {"id", "cwd"} <= set(record) for record in head)


ADAPTER = Adapter(
    name="pi",
    version=1,
    roots=_roots,
    recognises=has_header,
    parser=PiParser,
    resume="pi --session {id}",
)
