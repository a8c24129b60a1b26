"""Our folders: XDG on every system."""

from collections.abc import Mapping
from pathlib import Path


def home(env: Mapping[str, str]) -> Path:
    return Path(env["HOME"]) if env.get("HOME") else Path.home()


def config_home(env: Mapping[str, str]) -> Path:
    return _xdg(env, "XDG_CONFIG_HOME", ".config")


def default_config_file(env: Mapping[str, str]) -> Path:
    return config_home(env) / "sessiontail" / "config.json5"


def state_folder(env: Mapping[str, str]) -> Path:
    if chosen := env.get("SESSIONTAIL_STATE_DIR"):
        return Path(chosen).expanduser().absolute()
    return _xdg(env, "XDG_STATE_HOME", ".local/state") / "sessiontail"


def _xdg(env: Mapping[str, str], variable: str, fallback: str) -> Path:
    folder = Path(env.get(variable, ""))
    return folder if folder.is_absolute() else home(env) / fallback
