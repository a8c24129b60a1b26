"""The shell's variables that the service needs, and the file that takes them there.

A service manager passes on none of them. Without them the service would read other folders and
other settings than the commands do, and keep a second ledger.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from sessiontail.errors import SettingsError
from sessiontail.harnesses.adapter import Adapter
from sessiontail.settings import paths
from sessiontail.settings.profile import VARIABLES, Invocation

_CARRIED = re.compile(
    r"HOME|XDG_\w+_HOME|SESSIONTAIL_\w+|HINDSIGHT_\w+"
    r"|SSL_CERT_(?:FILE|DIR)|(?i:(?:https?|all|no)_proxy)",
    re.ASCII,
)
# Written even when they are unset, as empty: the manager may have values of its own.
_PINNED = (
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "SESSIONTAIL_CONFIG",
    "SESSIONTAIL_STATE_DIR",
    *VARIABLES,
)
_PATHS = ("SESSIONTAIL_CONFIG", "SESSIONTAIL_STATE_DIR", "SSL_CERT_FILE")

# Within double quotes, systemd's EnvironmentFile= and a POSIX shell treat the same four specially.
_SPECIAL = re.compile(r'["\\$`]')
_ASSIGNMENT = re.compile(r'^(\w+)="((?:[^"\\]|\\.)*)"$', re.MULTILINE | re.DOTALL)


def capture(invocation: Invocation, adapters: Iterable[Adapter]) -> dict[str, str]:
    """The variables that make a process in another folder, with no flags, behave as this one."""
    flags = {"SESSIONTAIL_CONFIG": invocation.config, "SESSIONTAIL_BANK": invocation.bank}
    env = {**invocation.env, **{name: str(value) for name, value in flags.items() if value}}
    recorder = _Recorder(env)
    for adapter in adapters:
        for root in adapter.roots(invocation.home, recorder):
            if not root.is_absolute():
                raise SettingsError(
                    f"The service could not find {adapter.name}'s folder {root}, which is "
                    "relative. Set the variable that names it to an absolute path."
                )
    names = {*_PINNED, *recorder.names, *filter(_CARRIED.fullmatch, env)}
    variables = {name: env.get(name, "") for name in sorted(names)}
    for name in _PATHS:
        if variables.get(name):
            variables[name] = str(paths.absolute(variables[name]))
    return variables


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    """Names only, since a value may be a secret."""
    return sorted(name for name in {*ours, *theirs} if ours.get(name, "") != theirs.get(name, ""))


def render(variables: Mapping[str, str]) -> bytes:
    lines = ["# Written by `sessiontail service install`. It may hold secrets."]
    for name, value in variables.items():
        escaped = _SPECIAL.sub(r"\\\g<0>", value)
        lines.append(f'{name}="{escaped}"')
    return os.fsencode("\n".join(lines) + "\n")


def parse(data: bytes) -> dict[str, str]:
    found = _ASSIGNMENT.findall(os.fsdecode(data))
    return {name: re.sub(r"\\(.)", r"\1", value) for name, value in found}


class _Recorder(Mapping[str, str]):
    """An environment that notes which names it is asked for."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.names.add(name)
        return self._env[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._env)

    def __len__(self) -> int:
        return len(self._env)
