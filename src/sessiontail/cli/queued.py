"""What the commands that change the server say when they have to leave it to the queue."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sessiontail.cli.output import count
from sessiontail.drivers.correct.errands import Waiting
from sessiontail.errors import SessiontailError

_MOST_CAUSES = 10


def require_done(waiting: Sequence[Waiting], what: str, server: str | None) -> None:
    if not waiting:
        return
    causes = dict.fromkeys(f"{each.reason.rstrip('.')}." for each in waiting if each.reason)
    sessions = count(len({each.document_id for each in waiting}), "session")
    servers = {each.server for each in waiting}
    steps = [
        "Run this again, or leave it to the service."
        if each == server
        else f"For {each}, run this again with it and its key in the settings."
        for each in sorted(servers)
    ]
    lines = [*list(causes)[:_MOST_CAUSES], f"{what} of {sessions} waits in the queue.", *steps]
    raise SessiontailError("\n".join(lines))


@contextmanager
def stoppable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise SessiontailError("\nStopped before it was done. Run it again to finish.") from None
