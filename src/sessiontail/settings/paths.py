"""Our folders: XDG on every system."""

import os
from collections.abc import Mapping
from pathlib import Path


def home(env: Mapping[str, str]) -> Path:
    return Path(env["HOME"]) if env.get("HOME") else Path.home()


def default_config_file(env: Mapping[str, str]) -> Path:
    return _xdg(env, "XDG_CONFIG_HOME", ".config") / "sessiontail" / "config.json5"


def state_folder(env: Mapping[str, str]) -> Path:
    if chosen := env.get("SESSIONTAIL_STATE_DIR"):
        return absolute(chosen)
    return _xdg(env, "XDG_STATE_HOME", ".local/state") / "sessiontail"


def absolute(path: str | Path) -> Path:
    """As a shell would have it. `Path.expanduser` raises on the `~name` of an unknown user."""
    return Path(os.path.expanduser(path)).absolute()


def is_absent(path: Path) -> bool:
    """Known not to be there. What is only out of reach may hold exclusions, and has to fail."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _xdg(env: Mapping[str, str], variable: str, fallback: str) -> Path:
    folder = Path(env.get(variable, ""))
    return folder if folder.is_absolute() else home(env) / fallback
