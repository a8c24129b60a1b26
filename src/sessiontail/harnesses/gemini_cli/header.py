"""Where a session belongs. The header says little of it, and the files nearby say the rest."""

import re
from hashlib import sha256
from pathlib import PurePath

from msgspec import Struct

from sessiontail.harnesses.adapter import SessionFile
from sessiontail.harnesses.decode import if_fits
from sessiontail.harnesses.gemini_cli.turns import Turn
from sessiontail.model import PARTIAL, Parent, Session

SUFFIXES = (".jsonl", ".json")
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w.-]+)"')
_ID_IN_NAME = re.compile(r"session-.+-([0-9a-f]{8})")


class Header(Struct, rename="camel", gc=False):
    session_id: str
    project_hash: str  # the SHA-256 of the cwd
    start_time: object = None
    kind: str | None = None
    directories: list[str] | None = None
    summary: str | None = None
    messages: list[Turn] | None = None  # in a whole-file session


class _Index(Struct):
    projects: dict[str, object]


def session_of(file: SessionFile, header: Header) -> Session:
    folder = file.path.parent
    if header.kind != "subagent" or folder.name == "chats":
        return Session(id=header.session_id, cwd=_cwd(file, folder.parent, header))
    return Session(
        id=header.session_id,
        cwd=_cwd(file, folder.parent.parent, header),
        parent=Parent(folder.name, "subagent"),
        upkeep="memory extraction" if folder.name.startswith("skill-extraction-") else None,
    )


def imported_from(file: SessionFile, cwd: str | None, notice: str) -> Session | None:
    """The notice gives the parent's file, whose name holds only a part of its id."""
    source = PurePath(notice.removeprefix("Imported session from "))
    if source.suffix in SUFFIXES:
        for path in (file.path.parent / source.name, (cwd or "/") / source):
            if found := _SESSION_ID.search(file.sidecar(path)):
                return Session(id=found[1].decode())
        if named := _ID_IN_NAME.fullmatch(source.stem):
            project = ((cwd or "/") / source).parent.parent
            return Session(id=named[1] + PARTIAL, cwd=_root_of(file, project) or None)
    return None


def _root_of(file: SessionFile, project: PurePath) -> str:
    return file.sidecar(project / ".project_root").decode(errors="replace").strip()


def _cwd(file: SessionFile, project: PurePath, header: Header) -> str | None:
    if root := _root_of(file, project):
        return root
    known = list(header.directories or ())
    if index := if_fits(file.sidecar(project.parent.parent / "projects.json"), _Index):
        known += index.projects
    matching = (cwd for cwd in known if sha256(cwd.encode()).hexdigest() == header.project_hash)
    return next(matching, None)
