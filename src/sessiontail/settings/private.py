"""Writes a file whole or not at all, and never readable by others."""

import os
import tempfile
from pathlib import Path

from sessiontail.errors import SessiontailError


def write_private(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise SessiontailError(f"Cannot write {path}: {error.strerror}.") from error
