"""A folder's project, from git's own files. Git is never run: it can hang, or be missing."""

import os
import re
from itertools import takewhile
from pathlib import Path, PurePosixPath

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_HOME = r"(?:^(?:[A-Za-z]:|/var|/mnt/[a-z])?/(?:home|Users)/[^/]+|^/root|^~)"

# Where tools put worktrees, so that a path still names its repository once the folder is gone.
_WORKTREE_LAYOUTS = (
    r"/\.codex/worktrees/[^/]+/([^/]+)",
    rf"{_HOME}/\.(?:cursor/|superset/|windsurf/)?worktrees/([^/]+)",
    r"/(?:\.claude-worktrees|copilot-worktrees|conductor/workspaces)/([^/]+)",
    r"/([^/]+)/\.(?:[\w-]+/)?worktrees/",
    r"/([^/]+?)(?:\.|-|__)worktrees/",
)


def project_name(cwd: str) -> str:
    """The name of the repository that holds cwd, or once did; else the folder's own name."""
    if root := repository_root(cwd) or _former_owner(cwd):
        return _repository_name(root)
    path = cwd.replace("\\", "/") if _WINDOWS_PATH.match(cwd) else cwd
    from_home = re.sub(f"^{re.escape(_home().as_posix())}(?=/)", "~", path)
    for layout in _WORKTREE_LAYOUTS:
        found = re.search(layout, from_home)
        if found and not re.fullmatch(_HOME, from_home[: found.end(1)]):
            return found[1]
    return PurePosixPath(path).name or path


def repository_root(cwd: str) -> Path | None:
    """The nearest checkout at or above cwd, which itself need not exist any more."""
    if not _is_local(cwd):
        return None
    start, home = _real(cwd), _real(_home())
    for folder in (start, *start.parents):
        # A repository at the home folder holds dotfiles, not every project below it.
        if not folder.name or (folder == home and folder != start):
            break
        if os.path.exists(folder / ".git") or _is_bare(folder):
            return folder
    return None


def project_folders(cwd: str) -> list[Path]:
    """Where a file can speak for cwd: from there up to its checkout, then the main checkout."""
    if not _is_local(cwd):
        return []
    start, home, root = _real(cwd), _real(_home()), repository_root(cwd)
    above = takewhile(lambda folder: folder.name and folder != home, start.parents)
    folders = [start, *(folder for folder in above if not root or folder.is_relative_to(root))]
    owner = root or _former_owner(cwd)
    return list(dict.fromkeys([*folders, main_checkout(owner)] if owner else folders))


def main_checkout(root: Path) -> Path:
    """Of a worktree, the checkout that it was made from."""
    shared = _shared_git_folder(root)
    return shared.parent if shared and shared.name == ".git" else root


def _former_owner(cwd: str) -> Path | None:
    """The checkout `shop`, if it still lists a deleted `shop-fix` beside it as a worktree."""
    if not _is_local(cwd):
        return None
    for folder in (Path(cwd), *Path(cwd).parents):
        for separator in re.finditer(r"(?<=.)[-_.]", folder.name):
            owner = folder.parent / folder.name[: separator.start()]
            if os.path.isfile(owner / ".git" / "worktrees" / folder.name / "gitdir"):
                return owner
    return None


def _repository_name(root: Path) -> str:
    if not (shared := _shared_git_folder(root)):
        return root.name.removesuffix(".git") or root.name
    hidden = shared.name in (".git", ".bare", ".repo")
    return (shared.parent.name if hidden else shared.name.removesuffix(".git")) or root.name


def _shared_git_folder(root: Path) -> Path | None:
    """None unless `root` is a worktree."""
    pointer = _first_line(root / ".git")
    if not pointer.startswith("gitdir:"):
        return None
    git_dir = _real(root / pointer.removeprefix("gitdir:").strip().replace("\\", "/"))
    if common := _first_line(git_dir / "commondir"):
        return _real(git_dir / common)
    if git_dir.parent.name == "worktrees":  # Pruned, or its repository has moved.
        return git_dir.parent.parent
    return None  # A submodule, or a checkout whose git folder is kept elsewhere.


def _is_local(cwd: str) -> bool:
    """A relative path, another system's or one too long to exist says nothing of this disk."""
    return os.path.isabs(cwd) and len(cwd) <= 4096


def _is_bare(folder: Path) -> bool:
    return folder.suffix == ".git" and os.path.isfile(folder / "HEAD")


def _first_line(path: Path) -> str:
    if not os.path.isfile(path):  # Opening a pipe would block.
        return ""
    try:
        with path.open("rb") as file:
            return file.readline(4096).decode("utf-8-sig", "replace").strip()
    except OSError:
        return ""


def _real(path: str | Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError, RecursionError):
        return Path(path)


def _home() -> Path:
    return Path(os.path.expanduser("~"))
