"""The checks of what is on disk."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessiontail.drivers.doctor.finding import Finding, failure
from sessiontail.drivers.heartbeat import Heartbeat
from sessiontail.drivers.set_up import servers
from sessiontail.drivers.set_up.census import Census
from sessiontail.errors import LedgerError
from sessiontail.ledger import database
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Invocation, Profile
from sessiontail.watch.sweep import Root

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")

_OTHERS = 0o077
_LEAST_FREE_MB = 200
_MOST_LISTED = 5


def settings(invocation: Invocation) -> Finding:
    file = invocation.config_file
    if not file.exists():
        return Finding("settings", "ok", f"The defaults; there is no {file}.")
    if (server := servers.in_settings(invocation)) and server.key and file.stat().st_mode & _OTHERS:
        detail = f"{file} holds a key, and other users may read it."
        return Finding("settings", "warning", detail, f"Run `chmod 600 {shlex.quote(str(file))}`.")
    return Finding("settings", "ok", str(file))


def folders(sources: Sources, profile: Profile | None, census: Census) -> Iterator[Finding]:
    if census.sessions:
        counts = ", ".join(f"{harness} {number:,}" for harness, number in census.sessions.items())
        yield Finding("folders", "ok", f"Sessions: {counts}.")
    else:
        fix = "If yours are elsewhere, add that folder to `sources` in the settings."
        yield Finding("folders", "warning", "No sessions are in the harnesses' folders.", fix)
    for root in sources.usual[: len(profile.settings.sources) if profile else 0]:
        if not os.path.exists(root.path):
            detail = f"{root.path}, which `sources` names, does not exist."
            yield Finding("folders", "warning", detail, "Correct the path, or mount its disk.")
    if closed := sorted({path for root in sources.roots for path in _unreadable(root)}):
        more = f" and {len(closed) - _MOST_LISTED:,} more" if closed[_MOST_LISTED:] else ""
        detail = f"You may not read {', '.join(closed[:_MOST_LISTED])}{more}."
        fix = "Allow it with `chmod` or `chown`; an agent that ran under sudo leaves such files."
        yield Finding("folders", "failed", detail, fix)


def ledger(state: Path) -> Iterator[Finding]:
    file = state / database.FILE_NAME
    nearest = next(filter(os.path.exists, [file, *file.parents]))
    folder = state if nearest == file else nearest
    if not (folder.is_dir() and os.access(folder, os.W_OK) and os.access(nearest, os.W_OK)):
        fix = f"Make {nearest} yours to write in, or set SESSIONTAIL_STATE_DIR."
        yield Finding("ledger", "failed", f"{file} cannot be written.", fix)
        return
    if (free := shutil.disk_usage(folder).free // 1_000_000) < _LEAST_FREE_MB:
        detail = f"Only {free} MB are free on the disk of {state}."
        yield Finding("ledger", "warning", detail, "Free some space: a full disk stops archiving.")
    if nearest != file:
        yield Finding("ledger", "ok", f"None yet; it will be {file}.")
        return
    try:
        database.check(file)
    except LedgerError as error:
        yield failure("ledger", error, "Restore it from a backup.")
        return
    yield Finding("ledger", "ok", f"{file} is sound ({file.stat().st_size / 1e6:,.1f} MB).")
    if file.stat().st_mode & _OTHERS and state.stat().st_mode & _OTHERS:
        fix = f"Run `chmod 700 {shlex.quote(str(state))}`."
        yield Finding("ledger", "warning", "Other users may read the archive.", fix)


def watches(roots: Sequence[Root], heartbeat: Heartbeat | None) -> Finding:
    polled = bool(heartbeat and not heartbeat.events)
    try:
        limit = int(WATCH_LIMIT.read_text())
    except (OSError, ValueError):
        return Finding("watches", "skipped", "This system has no limit on watched folders.")
    needed = len({folder for root in roots for folder, _, _ in os.walk(root.path)})
    detail = f"The session folders take {needed:,} of this user's {limit:,} file watches."
    if not polled and needed <= limit / 2:  # editors and build tools draw on the same number
        return Finding("watches", "ok", detail)
    if polled:
        detail += " The service got too few, and polls: nothing is lost, but it is slower."
    wanted = max(2 * limit, 4 * needed)
    fix = (
        f"Run `sudo sysctl fs.inotify.max_user_watches={wanted}`, and keep it in /etc/sysctl.d. If"
        " that is not enough, raise fs.inotify.max_user_instances. Then restart the service."
    )
    return Finding("watches", "warning", detail, fix)


def _unreadable(root: Root) -> Iterator[str]:
    errors: list[OSError] = []
    for folder, _, names in os.walk(root.path, onerror=errors.append):
        paths = (os.path.join(folder, name) for name in names if name.endswith(root.suffixes))
        yield from filter(_is_closed, paths)
    yield from (error.filename for error in errors if isinstance(error, PermissionError))
    yield from filter(_is_closed, [root.path])


def _is_closed(path: str) -> bool:
    return os.path.exists(path) and not os.access(path, os.R_OK)
