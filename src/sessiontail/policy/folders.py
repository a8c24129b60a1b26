"""Globs of folders, as rules use them."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import bracex


def folder_fits(pattern: str, cwd: str | None, home: Path) -> bool:
    from wcmatch import glob  # slow to import, and most settings have no such rule

    if cwd is None:
        return False
    folder = posixpath.normpath(cwd.replace("\\", "/"))
    folder = folder.rstrip("/") + "/"  # so that `a/**` fits `a` itself
    globs = [glob.escape(start) + rest for start, rest in _spellings(pattern, home)]
    return glob.globmatch(folder, globs, flags=glob.GLOBSTAR | glob.DOTGLOB)


def _spellings(pattern: str, home: Path) -> Iterator[tuple[str, str]]:
    """A plain path and the glob below it, for each way to read the pattern."""
    for each in bracex.expand(pattern, keep_escapes=True):
        plain = re.split(r"(?:^|/)[^/]*[*?[\\]", each, maxsplit=1)[0]
        start = home.as_posix().rstrip("/") + plain[1:] if plain[:1] == "~" else plain
        yield start, each[len(plain) :]
        # Harnesses record the real path, while the user may write one that passes through a link.
        if start[:1] == "/":
            yield os.path.realpath(start), each[len(plain) :]
