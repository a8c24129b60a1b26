"""How the service tells other commands that it runs, without writing to the ledger."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import msgspec

from sessiontail.errors import SessiontailError


class Heartbeat(msgspec.Struct):
    pid: int
    last_sweep: float | None = None
    events: bool = True  # False where some folder can only be polled
    paused: str | None = None  # why nothing is being sent


@contextmanager
def sole_service(state: Path) -> Iterator[None]:
    lock = _lock(state)
    try:
        lock.acquire(timeout=1)  # `listen` holds it for a moment
    except filelock.Timeout:
        raise SessiontailError(
            f"Another `sessiontail watch` is running on {state}. One is enough; see"
            " `sessiontail status`."
        ) from None
    try:
        yield
    finally:
        lock.release()


def beat(state: Path, heartbeat: Heartbeat) -> None:
    draft = state / "service.json.new"
    with suppress(OSError):  # a full disk is the ledger's to report
        draft.write_bytes(msgspec.json.encode(heartbeat))
        os.replace(draft, state / "service.json")


def listen(state: Path) -> Heartbeat | None:
    """None unless the service is running."""
    try:
        heartbeat = msgspec.json.decode((state / "service.json").read_bytes(), type=Heartbeat)
        with _lock(state).acquire(timeout=0.1):
            return None
    except filelock.Timeout:
        return heartbeat
    except (OSError, msgspec.DecodeError):
        return None


def _lock(state: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(state / "service.lock", mode=0o600)
