"""Where to look for session files, and with which adapters."""

import difflib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessiontail.errors import SettingsError
from sessiontail.harnesses.adapter import Adapter
from sessiontail.harnesses.registry import adapters_with
from sessiontail.settings.profile import Profile
from sessiontail.watch.globs import Glob, globs_of, is_glob
from sessiontail.watch.sweep import Root, is_within

_ANY_NAME = ("",)  # a glob decides


class Sources:
    """Of two roots that hold a file, the earlier says what it is."""

    def __init__(
        self, profile: Profile, paths: Sequence[Path] = (), format: str | None = None
    ) -> None:
        self._profile = profile
        self.adapters: dict[str, Adapter] = adapters_with(profile.settings.formats)
        self._described = [
            Root(glob.folder, _ANY_NAME, name, glob)
            for name, described in profile.settings.formats.items()
            for glob in self._globs(described.files)
        ]
        self.usual = [*self._described, *self._configured_roots(), *self._harnesses_roots()]
        self._check(format, "--format")
        self.named = [root for path in paths for root in self._named_roots(path, format)]

    @property
    def roots(self) -> list[Root]:
        return self.named or self.usual

    def _configured_roots(self) -> Iterator[Root]:
        config_file = self._profile.invocation.config_file
        for n, source in enumerate(self._profile.settings.sources):
            self._check(source.format, f"{config_file}: sources[{n}].format")
            path = config_file.parent / os.path.expanduser(source.path)
            if is_glob(source.path) and not os.path.exists(path):
                for glob in self._globs(f"{source.path}/**"):
                    yield from self._roots_at(glob.folder, source.format, glob.pattern)
            else:
                yield from self._roots_at(os.path.realpath(path), source.format)

    def _harnesses_roots(self) -> Iterator[Root]:
        invocation = self._profile.invocation
        suffixes: dict[str, tuple[str, ...]] = {}
        for adapter in self.adapters.values():
            # Harnesses may share a folder, so content decides in all of them.
            for path in adapter.roots(invocation.home, invocation.env):
                real = os.path.realpath(path)
                suffixes[real] = (*suffixes.get(real, ()), *adapter.suffixes)
        yield from (Root(path, endings) for path, endings in suffixes.items())

    def _named_roots(self, path: Path, format: str | None) -> list[Root]:
        """Where the settings give files a format, naming them does not take it away."""
        real = os.path.realpath(path)
        claimed = [] if format else _parts_within(real, [r for r in self.usual if r.format])
        if claimed and not os.path.isdir(real):
            return claimed[:1]
        return [*claimed, *self._roots_at(real, format)]

    def _roots_at(self, path: str, format: str | None, pattern: str | None = None) -> list[Root]:
        if own := [root for root in self._described if root.format == format]:
            # Away from the harness's own folder, the names of its files still tell them apart.
            names = sorted({os.path.basename(root.glob.pattern) for root in own if root.glob})
            return (not pattern and _parts_within(path, own)) or [
                Root(path, _ANY_NAME, format, Glob(path, f"{pattern or '**'}/{name}"))
                for name in names
            ]
        adapters = [
            a for a in self.adapters.values() if a.name == format or not (format or a.opt_in)
        ]
        suffixes = tuple(sorted({suffix for adapter in adapters for suffix in adapter.suffixes}))
        follows_links = all(adapter.follows_links for adapter in adapters)
        return [
            Root(path, suffixes, format, Glob(path, pattern) if pattern else None, follows_links)
        ]

    def _globs(self, pattern: str) -> Iterator[Glob]:
        invocation = self._profile.invocation
        return globs_of(pattern, invocation.home, invocation.config_file.parent)

    def _check(self, format: str | None, origin: str) -> None:
        if format is not None and format not in self.adapters:
            nearest = difflib.get_close_matches(format, self.adapters, n=1, cutoff=0)[0]
            raise SettingsError(f"{origin}: {format!r} is not a format. Did you mean {nearest}?")


def _parts_within(path: str, roots: Sequence[Root]) -> list[Root]:
    """What each root has at or below `path`."""
    is_folder = os.path.isdir(path)
    return [
        root if is_within(root.path, path) else root._replace(path=path)
        for root in roots
        if is_within(root.path, path) or (root.enters(path) if is_folder else root.holds(path))
    ]
