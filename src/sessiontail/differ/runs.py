"""Messages in a row that came the same way. As a rule, one verdict does for them all."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat, zip_longest
from typing import NamedTuple

from sessiontail.differ.keys import hash_keys
from sessiontail.model import Message, Session


class Run(NamedTuple):
    session: Session
    copied_from: str | None
    is_old: bool  # it was there before `watch` first started
    messages: Sequence[Message]
    keys: list[int]  # of each message in turn

    def singles(self) -> Iterator["Run"]:
        keys = iter(self.keys)
        for message in self.messages:
            own = list(islice(keys, len(message.keys)))
            yield Run(self.session, self.copied_from, self.is_old, [message], own)


def runs_of(
    harness: str, messages: Sequence[Message], ancestors: Sequence[str], old_messages: int
) -> Iterator[Run]:
    """`ancestors` and `old_messages` cover as many messages, from the first."""
    sessions, rest = [message.session for message in messages], iter(messages)
    ways = zip_longest(sessions, ancestors, repeat(True, old_messages))
    for (session, copied_from, is_old), alike in groupby(ways):
        some = list(islice(rest, len(list(alike))))
        yield Run(session, copied_from, bool(is_old), some, hash_keys(harness, some))
