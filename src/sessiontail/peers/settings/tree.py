"""Another tool's settings file. It notes what is read, so that the rest can be named."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from sessiontail.settings.files import read_json5

Value = TypeVar("Value")


def first_file(*files: Path) -> Path | None:
    return next(filter(os.path.isfile, files), None)


class Tree:
    """Keys are dotted. A value of the wrong type reads as absent, and counts as unread.

    Read a key even where a variable beats it, or it is named as one that we do not know.
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self._read: dict[str, Tree | None] = {}  # None: the whole value

    @classmethod
    def of(cls, file: Path | None) -> "Tree":
        return cls(read_json5(file) if file else {})

    def get(self, key: str, kind: type[Value]) -> Value | None:
        section, _, rest = key.partition(".")
        if rest:
            return self.section(section).get(rest, kind)
        if not isinstance(value := self._data.get(key), kind):
            return None
        self._read[key] = None
        return value

    def text(self, key: str) -> str | None:
        return (self.get(key, str) or "").strip() or None

    def texts(self, key: str) -> list[str]:
        return [each for each in self.get(key, list) or [] if isinstance(each, str) and each]

    def flag(self, key: str) -> bool | None:
        written = self.get(key, bool)
        return truth(self.text(key)) if written is None else written

    def section(self, name: str) -> "Tree":
        if not isinstance(value := self._data.get(name), dict):
            return Tree({})
        return self._read.setdefault(name, Tree(value)) or Tree(value)

    def sections(self) -> dict[str, "Tree"]:
        return {name: self.section(name) for name in self._data}

    def unread(self) -> Iterator[str]:
        for key in self._data:
            if key not in self._read:
                yield str(key)
            elif section := self._read[key]:
                yield from (f"{key}.{name}" for name in section.unread())


def truth(text: str | None) -> bool | None:
    return text.strip().lower() in ("1", "true", "yes", "on") if text else None


def first_set(*values: bool | None, default: bool) -> bool:
    return next((value for value in values if value is not None), default)
