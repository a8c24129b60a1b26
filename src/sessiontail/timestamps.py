"""Times from session files, in one form that sorts as text: 2026-03-01T09:00:00.000Z."""

from datetime import UTC, datetime

EPOCH = "1970-01-01T00:00:00.000Z"
_PLACEHOLDERS_FROM = "9999"  # like the year 1, it stands for "no date", and the server refuses it
_MILLISECONDS_FROM = 1e11  # as seconds, the year 5138


def normal(value: object) -> str | None:
    """Read ISO 8601 (local if it has no zone), or seconds or milliseconds since the epoch."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            is_normal = value[4:20:3] == "--T::." and value[20:23].isdigit() and value[23:] == "Z"
            text = value if is_normal else of(moment)
        elif isinstance(value, int | float):
            seconds = value / 1000 if value > _MILLISECONDS_FROM else value
            text = of(datetime.fromtimestamp(seconds, UTC))
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    return text if EPOCH <= text < _PLACEHOLDERS_FROM else None


def local(timestamp: str | None) -> str:
    """For people: 2026-03-01 10:00, in this machine's zone."""
    try:
        return f"{datetime.fromisoformat(timestamp or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError, OSError):
        return timestamp or ""


def estimate(seconds: float) -> str:
    """A time that no file states, and another reading may not repeat. It has no milliseconds."""
    return f"{(normal(seconds) or EPOCH)[:-5]}Z"


def is_estimate(timestamp: str | None) -> bool:
    return timestamp is not None and "." not in timestamp


def of(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
