"""A home folder with projects and session files in it."""

import json
import os
import re
from pathlib import Path

from bench.history.session import HOME, Json, Session, dump

PROJECTS = [
    *("shop", "billing-api", "infra", "mobile-app", "etl"),
    *("docs-site", "auth", "search", "dotfiles", "cli"),
]


class Home:
    """Puts sessions on disk and keeps the truth about them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._rows: list[Json] = []
        for project in PROJECTS:
            git = root / "code" / project / ".git"
            for folder in (git / "objects", git / "refs", git.parent / "src"):
                folder.mkdir(parents=True)
            (git / "HEAD").write_text("ref: refs/heads/main\n")

    def real(self, path: str) -> str:
        """Swap the stand-in HOME for the real one in a harness's mangled folder name."""
        root = str(self.root)
        is_claude = path.startswith(".claude")
        mangled = re.sub("[^A-Za-z0-9]", "-", root) if is_claude else root.replace("/", "-")
        return path.replace(HOME.replace("/", "-"), mangled)

    def save(self, session: Session) -> None:
        root, name = dump(str(self.root))[1:-1], self.real(session.path)
        data = b"".join(session.lines).replace(HOME.encode(), root.encode())
        if parent := session.parent:
            data = data.replace(parent.path.encode(), self.real(parent.path).encode(), 1)
            offset = b'"end_byte_offset":%d}'
            if offset % parent.size in session.lines[0]:
                size = (self.root / self.real(parent.path)).stat().st_size
                data = data.replace(offset % parent.size, offset % size, 1)
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        os.utime(file, (session.now, session.now))
        for sidecar, content in session.sidecars.items():
            (self.root / self.real(sidecar)).write_text(dump(content))
        self._rows.append(
            {
                "document_id": session.document_id,
                "file": name,
                "project": session.project,
                "longest_line": max(map(len, session.lines)),
                "own": session.own,
            }
        )
        session.lines, session.parent = [], None  # let go of what no fork needs

    def write_truth(self) -> None:
        (self.root / "truth.json").write_text(json.dumps({"sessions": self._rows}) + "\n")
