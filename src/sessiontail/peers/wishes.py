"""What pi's memory extensions keep in a project's folder about its sessions."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from sessiontail.errors import SettingsError
from sessiontail.host.git import main_checkout
from sessiontail.host.wishes import read_wish
from sessiontail.model import Wish


class _PiHindsightMeta(msgspec.Struct, rename="camel"):
    retained: bool
    mode: Literal["normal", "read-only", "ignored"]
    retain_mode: Literal["normal", "off"]
    tags: list[Any]


def epimetheus_project(cwd: str) -> Wish | None:
    files = (
        folder / ".pi/epimetheus" / name
        for folder in dict.fromkeys([Path(cwd), main_checkout(Path(cwd))])
        for name in ("config.jsonc", "config.json")
    )
    return next(filter(None, (read_wish(file, _epimetheus) for file in files)), None)


def pi_hindsight_folder(cwd: str) -> Path:
    return Path(cwd, ".pi/hindsight/session-meta")


def pi_hindsight_wish(cwd: str, file_key: str) -> Wish | None:
    return read_wish(pi_hindsight_folder(cwd) / f"{file_key}.json", _pi_hindsight)


def _epimetheus(file: Path, data: dict[str, Any]) -> Wish:
    name = data.get("projectName")
    if not isinstance(name, str) or not name.strip():
        raise SettingsError(f"{file}: projectName should be a name.")
    return Wish(file=str(file), project=name)


def _pi_hindsight(file: Path, data: dict[str, Any]) -> Wish:
    try:
        meta = msgspec.convert(data, _PiHindsightMeta)
    except (msgspec.ValidationError, UnicodeError):
        raise SettingsError(f"{file}: is not as pi-hindsight writes it.") from None
    retains = meta.retained and meta.mode == meta.retain_mode == "normal"
    return Wish(
        file=str(file),
        held=None if retains else "not retained, as chosen in pi-hindsight",
        tags=tuple(tag for tag in meta.tags if isinstance(tag, str)),
    )
