"""Files in a project's folder that have a say in its sessions. One that is broken says no."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from sessiontail.errors import SettingsError
from sessiontail.host.git import main_checkout
from sessiontail.model import Wish
from sessiontail.settings.files import read_json5, validate
from sessiontail.settings.repository import LARGEST_REPOSITORY_FILE, REPOSITORY_FILE, Repository

_REPOSITORY_KEYS = "It may set only project, tags and retain."


class _PiHindsightMeta(msgspec.Struct, rename="camel"):
    retained: bool
    mode: Literal["normal", "read-only", "ignored"]
    retain_mode: Literal["normal", "off"]
    tags: list[Any]


def repository_wishes(folders: Iterable[Path]) -> list[Wish]:
    wishes = (_read(folder / REPOSITORY_FILE, _repository) for folder in folders)
    return list(filter(None, wishes))


def epimetheus_project(cwd: str) -> Wish | None:
    files = (
        folder / ".pi/epimetheus" / name
        for folder in dict.fromkeys([Path(cwd), main_checkout(Path(cwd))])
        for name in ("config.jsonc", "config.json")
    )
    return next(filter(None, (_read(file, _epimetheus) for file in files)), None)


def pi_hindsight_folder(cwd: str) -> Path:
    return Path(cwd, ".pi/hindsight/session-meta")


def pi_hindsight_wish(cwd: str, file_key: str) -> Wish | None:
    return _read(pi_hindsight_folder(cwd) / f"{file_key}.json", _pi_hindsight)


def _read(file: Path, interpret: Callable[[Path, dict[str, Any]], Wish]) -> Wish | None:
    if not os.path.lexists(file):
        return None
    if not os.path.isfile(file):  # opening a pipe would block
        return _broken(file, f"{file}: is not a plain file. Replace it with one.")
    try:
        status = file.stat()
    except OSError as error:
        return _broken(file, f"{file}: {error.strerror}.")
    return _read_once(file, interpret, (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=1024)
def _read_once(
    file: Path, interpret: Callable[[Path, dict[str, Any]], Wish], stamp: tuple[int, ...]
) -> Wish:
    try:
        return interpret(file, read_json5(file, LARGEST_REPOSITORY_FILE))
    except SettingsError as error:
        return _broken(file, str(error).partition("\n")[0])


def _broken(file: Path, cause: str) -> Wish:
    return Wish(file=str(file), held=f"held back until this is mended: {cause}", broken=True)


def _repository(file: Path, data: dict[str, Any]) -> Wish:
    try:
        settings = validate(Repository, data, file)
    except SettingsError as error:
        raise SettingsError(re.sub("Did you mean .*", _REPOSITORY_KEYS, str(error))) from None
    return Wish(
        file=str(file),
        held=None if settings.retain else f"turned off by {file}",
        project=settings.project,
        tags=tuple(settings.tags),
    )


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
