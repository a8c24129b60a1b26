"""Files in a project's folder that have a say in its sessions. One that is broken says no."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sessiontail.errors import SettingsError
from sessiontail.model import Wish
from sessiontail.settings.files import read_json5, validate
from sessiontail.settings.repository import LARGEST_REPOSITORY_FILE, REPOSITORY_FILE, Repository

_REPOSITORY_KEYS = "It may set only project, tags and retain."


def repository_wishes(folders: Iterable[Path]) -> list[Wish]:
    wishes = (read_wish(folder / REPOSITORY_FILE, _repository) for folder in folders)
    return list(filter(None, wishes))


def read_wish(file: Path, interpret: Callable[[Path, dict[str, Any]], Wish]) -> Wish | None:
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
