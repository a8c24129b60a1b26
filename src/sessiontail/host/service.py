"""Installs `watch` with this system's service manager, inspects it and removes it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sessiontail.host import environment
from sessiontail.host.launchd import Launchd
from sessiontail.host.manager import Manager, ServiceError
from sessiontail.host.systemd import Systemd
from sessiontail.settings.private import write_private

MANAGERS: Mapping[str, type[Systemd | Launchd]] = {"linux": Systemd, "darwin": Launchd}


@dataclass(frozen=True, kw_only=True)
class Status:
    manager: str
    installed: bool
    running: bool
    pid: int | None
    state: str
    definition: str
    logs: str
    survives_logout: bool | None
    differing: list[str]  # the variables whose values are not those of the service


def install(home: Path, variables: Mapping[str, str]) -> None:
    """Install the service, or replace it, and start it. See `environment.capture`."""
    manager = _manager(home)
    definition = manager.render(_watch_command(), environment_file(home))
    manager.job()  # where the manager is out of reach, leave no file behind
    write_private(environment_file(home), environment.render(variables))
    write_private(manager.definition, definition)
    manager.start()


def uninstall(home: Path) -> bool:
    """Whether there was anything to remove. The settings and the archive stay."""
    manager = _manager(home)
    files = [file for file in (manager.definition, environment_file(home)) if file.exists()]
    manager.stop()
    for file in files:
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise ServiceError(f"Cannot delete {file}: {error.strerror}.") from error
    if files:
        manager.forget()
    return bool(files)


def status(home: Path, variables: Mapping[str, str]) -> Status:
    manager = _manager(home)
    job = manager.job()
    try:
        theirs: Mapping[str, str] = environment.parse(environment_file(home).read_bytes())
    except OSError:
        theirs = {}
    installed = manager.definition.exists()
    return Status(
        manager=manager.name,
        installed=installed,
        running=job.running,
        pid=job.pid,
        state=job.state,
        definition=str(manager.definition),
        logs=manager.logs,
        survives_logout=manager.survives_logout(),
        differing=environment.differences(variables, theirs) if installed else [],
    )


def environment_file(home: Path) -> Path:
    """The same from every shell, and outside ~/.config, which people publish."""
    return home / ".local/share/sessiontail/service.env"


def _manager(home: Path) -> Manager:
    if sys.platform not in MANAGERS:
        raise ServiceError(
            f"No service manager is supported on {sys.platform}. "
            "Have the system start `sessiontail watch` when you log in."
        )
    return MANAGERS[sys.platform](home)


def _watch_command() -> list[str]:
    """This interpreter itself: systemd heeds no process that a launcher such as uvx starts."""
    if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
        raise ServiceError(
            f"sessiontail is running from a cache, {sys.prefix}, which may be emptied. "
            "Install it with `uv tool install` or `pipx install`, then try again."
        )
    return [sys.executable, "-P", "-m", "sessiontail", "watch"]  # -P: import nothing from the cwd
