"""What the user decided about single sessions, with `mark` and `forget`.

The file lies beside the settings, so that it outlives the state.
"""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec

from sessiontail.errors import SessiontailError, SettingsError
from sessiontail.settings.paths import is_absent
from sessiontail.settings.private import write_private

CHOICES_FILE = "choices.json"
_VERSION = 1
_PATIENCE_SECONDS = 30


class Choice(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    retain: bool | None = None
    tags: tuple[str, ...] = ()
    context: str | None = None
    forgotten: bool = False
    purged: bool = False  # forgotten for good
    keys: bytes = b""  # of a forgotten session's messages, 8 bytes each

    def __post_init__(self) -> None:
        if len(self.keys) % 8:
            raise ValueError("`keys` is cut short")

    @property
    def is_forgotten(self) -> bool:
        return self.forgotten or self.purged


NO_CHOICE = Choice()
Choices = Mapping[str, Choice]  # by document id


class _Versioned(msgspec.Struct):
    version: int


class _File(_Versioned, forbid_unknown_fields=True):
    sessions: dict[str, Choice]


def read_choices(path: Path) -> dict[str, Choice]:
    """A file that cannot be read stops everything: it may say what must not be sent."""
    if is_absent(path):
        return {}
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if msgspec.json.decode(data, type=_Versioned).version > _VERSION:
            raise SettingsError(f"{path}: was written by a newer sessiontail. Upgrade this one.")
        return msgspec.json.decode(data, type=_File).sessions
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path and its mode.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise SettingsError(
            f"{path}: is damaged ({error}). It lists the sessions that you marked or forgot, so"
            " nothing is sent until you mend it or restore it from a backup."
        ) from None


@contextmanager
def editing_choices(path: Path) -> Iterator[dict[str, Choice]]:
    """Gives the choices to change in place, while no other process can."""
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), mode=0o600)
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except OSError as error:
        cause = error.strerror or "another command is changing it"
        raise SessiontailError(f"Cannot write {path}: {cause}. Nothing was changed.") from None
    try:
        before = read_choices(path)
        yield (choices := dict(before))
        kept = {id: choice for id, choice in sorted(choices.items()) if choice != NO_CHOICE}
        if kept != before:
            text = msgspec.json.format(msgspec.json.encode(_File(_VERSION, kept)))
            write_private(path.resolve(), text + b"\n")  # it may be a link into the user's dotfiles
    finally:
        lock.release()
