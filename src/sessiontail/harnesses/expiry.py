"""How long a harness keeps its session files."""

from pathlib import Path
from typing import Any, NamedTuple

from sessiontail.errors import SettingsError
from sessiontail.settings.files import read_json5


class Expiry(NamedTuple):
    days: float
    setting: str  # the harness's own key that changes it
    file: Path


def setting_in(file: Path, *keys: str) -> Any:
    """None where the harness would use its default."""
    try:
        value: Any = read_json5(file) if file.is_file() else None
    except (SettingsError, OSError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
