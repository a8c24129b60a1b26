"""Where to look for session files, and with which adapters."""

import difflib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessiontail.errors import SettingsError
from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.registry import BUILT_IN
from sessiontail.settings.profile import Profile
from sessiontail.watch.sweep import Root


class Sources:
    def __init__(
        self, profile: Profile, paths: Sequence[Path] = (), format: str | None = None
    ) -> None:
        self._profile = profile
        self.adapters: dict[str, Adapter] = {adapter.name: adapter for adapter in BUILT_IN}
        self.usual = list(self._usual_roots())
        self.named = [self._root(path, format, "--format") for path in paths]

    @property
    def roots(self) -> list[Root]:
        return self.named or self.usual

    def _usual_roots(self) -> Iterator[Root]:
        invocation = self._profile.invocation
        for n, source in enumerate(self._profile.settings.sources):
            path = invocation.config_file.parent / Path(source.path).expanduser()
            yield self._root(path, source.format, f"{invocation.config_file}: sources[{n}].format")
        suffixes: dict[str, tuple[str, ...]] = {}
        for adapter in self.adapters.values():
            # Harnesses may share a folder, so content decides in all of them.
            for path in adapter.roots(invocation.home, invocation.env):
                real = os.path.realpath(path)
                suffixes[real] = (*suffixes.get(real, ()), *adapter.suffixes)
        yield from (Root(path, endings) for path, endings in suffixes.items())

    def _root(self, path: Path, format: str | None, origin: str) -> Root:
        if format is not None and format not in self.adapters:
            nearest = difflib.get_close_matches(format, self.adapters, n=1, cutoff=0)[0]
            raise SettingsError(f"{origin}: {format!r} is not a format. Did you mean {nearest}?")
        adapters = [self.adapters[format]] if format else self.adapters.values()
        suffixes = {suffix for adapter in adapters for suffix in adapter.suffixes}
        return Root(os.path.realpath(path), tuple(sorted(suffixes)), format)
