"""What is learnt from another tool's settings."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sessiontail.errors import SettingsError
from sessiontail.settings.files import validate
from sessiontail.settings.schema import Settings
from sessiontail.settings.server import Server


class Places(NamedTuple):
    home: Path
    env: Mapping[str, str]
    folders: Collection[str] = ()  # in which sessions ran; a tool may keep a file in each


@dataclass
class Peer:
    name: str
    file: Path
    retains: list[str]  # the harnesses whose sessions it sends by itself
    off_switch: str  # the setting that stops this, and leaves its recall on
    server: Server | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # ours, and valid
    left: list[str] = field(default_factory=list)  # what is not carried over; never a secret

    def connect(self, url: str | None, key: str | None, variable: str | None = None) -> None:
        """`variable` is where the key comes from, unless that is the tool's file."""
        try:
            self.server = Server.checked(url, self.name, key, variable) if url else None
        except SettingsError:
            self.left.append("its server, whose address or key is not valid")

    def connect_by_variables(
        self,
        env: Mapping[str, str],
        url: str | None,
        key: str | None,
        url_variable: str,
        key_variable: str,
    ) -> None:
        """The variables beat the file, whose key is not for a server that replaces its own."""
        chosen = env.get(url_variable) or url
        if env.get(key_variable):
            self.connect(chosen, env[key_variable], key_variable)
        elif chosen and url and chosen.rstrip("/") != url.rstrip("/"):
            self.connect(chosen, None)
        else:
            self.connect(chosen, key)

    def take(self, key: str, value: object) -> None:
        if value and self._is_valid(key, value):
            self.settings[key] = value

    def add_rule(self, match: Mapping[str, str], **effect: object) -> None:
        rule = {"match": dict(match), **effect}
        if rule not in self.settings.get("rules", []) and self._is_valid("rules", [rule]):
            self.settings.setdefault("rules", []).append(rule)

    def take_tags(self, tags: Iterable[str]) -> None:
        """A tool's label for its own harness would be wrong on the others' sessions."""
        own = [tag for tag in tags if not tag.startswith(("harness:", "source:"))]
        self.take("tags", [tag for tag in own if "{" not in tag])
        self.left += [f"the tag {tag}, which is a template" for tag in own if "{" in tag]

    def take_scopes(self, scopes: object, spellings: Mapping[str, str]) -> None:
        if isinstance(scopes, list) and all(isinstance(scope, list) for scope in scopes):
            scopes = [[spellings.get(str(tag), tag) for tag in scope] for scope in scopes]
        self.take("observationScopes", scopes)

    def take_excluded_tools(self, tools: list[str]) -> None:
        self.take("content", tools and {"excludeTools": tools})

    def leave(self, keys: Iterable[str]) -> None:
        if names := ", ".join(keys):
            self.left.append(f"its settings {names}")

    def _is_valid(self, key: str, value: object) -> bool:
        try:
            validate(Settings, {key: value}, f"{key} {value!r}")
        except SettingsError:
            self.left.append(f"{key} {value!r}, which sessiontail cannot use")
            return False
        return True


def literal(name: str) -> str:
    """A glob of a name that fits that name alone."""
    return re.sub(r"[*?[]", r"[\g<0>]", name)
