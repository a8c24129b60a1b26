"""When to send, and when to try again. No clock and no chance: both are arguments."""

from enum import Enum, auto

from sessiontail.ledger.deliveries import Delivery
from sessiontail.settings.schema import Flush

_LONGEST_SERVER_PAUSE = 30
_LONGEST_DOCUMENT_PAUSE = 6 * 3600
# A cancelled worker may still write, so wait out the hour after which the server stops it.
_HUNG_AFTER = 3700
_SECONDS_PER_LINE = 5  # a slow local model, on a large document


class Due(Enum):
    WHOLE_CHUNKS = auto()  # which cost the same now as later
    EVERYTHING = auto()


def due(delivery: Delivery, flush: Flush, now: float) -> Due | None:
    if now < delivery.retry_at <= now + _LONGEST_DOCUMENT_PAUSE:
        return None
    if delivery.is_asked or delivery.ended or delivery.failures:
        return Due.EVERYTHING
    if _has_passed(flush.quiet_seconds, delivery.changed_at, now):
        return Due.EVERYTHING
    if _has_passed(flush.max_wait_seconds, delivery.live_since, now):
        return Due.WHOLE_CHUNKS
    return None


def poll_pause(since: float | None, now: float) -> float:
    return min(max((now - (since or now)) / 10, 0.2), 10)


def has_hung(since: float | None, lines: int, now: float) -> bool:
    """Whether work on so many lines has shown no progress for too long."""
    return now - (since or now) > _HUNG_AFTER + _SECONDS_PER_LINE * lines


def server_pause(failures: int, retry_after: float, jitter: float) -> float:
    """After the server was unavailable so many times in a row. `jitter` is from 0 to 1."""
    pause = min(0.25 * 2.0 ** min(failures, 16), _LONGEST_SERVER_PAUSE)
    return max(pause * (1 - jitter / 2), retry_after)


def document_pause(failures: int, jitter: float) -> float:
    """After one document failed so many times. Each try may cost money, so this grows fast."""
    return min(0.5 * 4.0 ** min(failures, 16), _LONGEST_DOCUMENT_PAUSE) * (1 - jitter / 2)


def _has_passed(seconds: float, since: float | None, now: float) -> bool:
    """Also when the clock was set back, or the session would wait for it to catch up."""
    return since is not None and abs(now - since) >= seconds
