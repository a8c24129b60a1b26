"""The settings in effect: flags over the environment over the file."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sessiontail.errors import SettingsError
from sessiontail.settings import paths
from sessiontail.settings.choices import CHOICES_FILE, Choices, read_choices
from sessiontail.settings.files import read_json5, validate
from sessiontail.settings.schema import Settings

# The key that each one sets, the weakest first.
VARIABLES = {
    "HINDSIGHT_API_URL": "hindsight.url",
    "HINDSIGHT_API_TOKEN": "hindsight.apiKey",
    "HINDSIGHT_API_KEY": "hindsight.apiKey",
    "SESSIONTAIL_BANK": "bank",
}
_SETTLE_SECONDS = 0.3

Stamp = Mapping[Path, tuple[int, ...]]  # of each file that exists


class Invocation(NamedTuple):
    """What a command was started with."""

    env: Mapping[str, str]
    config: Path | None = None
    bank: str | None = None

    @property
    def chosen_file(self) -> Path | None:
        chosen = self.config or self.env.get("SESSIONTAIL_CONFIG")
        return paths.absolute(chosen) if chosen else None

    @property
    def config_file(self) -> Path:
        return self.chosen_file or paths.default_config_file(self.env)

    @property
    def choices_file(self) -> Path:
        return self.config_file.with_name(CHOICES_FILE)

    @property
    def home(self) -> Path:
        return paths.home(self.env)

    @property
    def state(self) -> Path:
        return paths.state_folder(self.env)

    def override(self, key: str) -> "Override | None":
        """The variable or flag that beats the settings file on this key."""
        return {each.key: each for each in overrides(self)}.get(key)

    def stamp(self) -> Stamp:
        """Changes whenever the settings or the user's choices may have."""
        stamp = {}
        for file in (self.config_file, self.choices_file):
            with suppress(OSError):
                status = file.stat()
                stamp[file] = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        return stamp


class Override(NamedTuple):
    key: str
    value: str
    origin: str


@dataclass(frozen=True)
class Profile:
    invocation: Invocation
    settings: Settings
    stamp: Stamp = field(default_factory=dict)
    choices: Choices = field(default_factory=dict)

    @property
    def is_stale(self) -> bool:
        return self.invocation.stamp() != self.stamp

    @property
    def server(self) -> str | None:
        return self.settings.hindsight.url

    @property
    def state(self) -> Path:
        return self.invocation.state


def load_profile(invocation: Invocation) -> Profile:
    file, stamp = invocation.config_file, invocation.stamp()
    # A file that the user named has to be there: without it, its exclusions would not hold.
    data = {} if not invocation.chosen_file and paths.is_absent(file) else read_json5(file)
    settings = validate(Settings, data, file)
    for key, value, origin in overrides(invocation):
        section, _, name = key.rpartition(".")
        (data.setdefault(section, {}) if section else data)[name] = value
        settings = validate(Settings, data, origin)
    return Profile(invocation, settings, stamp, read_choices(invocation.choices_file))


def reload_profile(profile: Profile) -> Profile:
    """An editor may empty or remove the file as it saves, which would lift every exclusion."""
    invocation = profile.invocation
    while True:
        stamp = invocation.stamp()
        time.sleep(_SETTLE_SECONDS)
        if stamp == invocation.stamp():
            break
    for file in profile.stamp.keys() - stamp.keys():
        raise SettingsError(f"{file}: is gone. Put it back, or start again to do without it.")
    return load_profile(invocation)


def overrides(invocation: Invocation) -> Iterator[Override]:
    """What beats the file, the weakest first."""
    for variable, key in VARIABLES.items():
        if value := invocation.env.get(variable):
            yield Override(key, value, variable)
    if invocation.bank is not None:
        yield Override("bank", invocation.bank, "--bank")
