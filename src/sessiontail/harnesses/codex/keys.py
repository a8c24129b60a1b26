"""What makes a message the same one, in a copy and after a migration.

Copies get new times and may get new ids, and a migration removes turns and ancestors' headers.
A turn id survives both. Messages from before there were turn ids get a key for each hazard.
"""

from hashlib import blake2b

from msgspec import Struct

_PAGE_SIZE = 32
_SHORTEST_RANDOM_ID = 20  # some model servers just count: call_0, call_1


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def is_random(item_id: str) -> bool:
    return len(item_id) >= _SHORTEST_RANDOM_ID


class Tally(Struct, omit_defaults=True):
    """Numbers equal messages. A full page is turned, so it stays small and repeats no number."""

    page: int = 0
    counts: dict[str, int] = {}

    def number(self, content: str) -> str:
        if len(self.counts) == _PAGE_SIZE and content not in self.counts:
            self.page, self.counts = self.page + 1, {}
        count = self.counts[content] = self.counts.get(content, 0) + 1
        return f"{self.page}.{count}"


class Keys(Struct, omit_defaults=True):
    scope: str = ""  # what the tallies count within: a turn, or else a moment
    # One for each sort of message, since a subagent's copy leaves out whole sorts.
    tallies: dict[str, Tally] = {}
    chain: str = ""  # a digest of the conversation, from the root thread's id or the last call
    apart: bool = False  # a fork has left its parent, but the chain may not show that yet

    def in_turn(self, turn: str, running: str | None, sort: str, content: str) -> str:
        """An item of another turn may turn up in the `running` one, whose count goes on."""
        return f"{turn}:{sort}:{content}:{self._number(running or '', sort, content)}"

    def overflowed(self, sort: str) -> bool:
        """Whether a copy that starts within this turn would number its messages otherwise."""
        return self.tallies[sort].page > 0

    def in_file(self, thread: str, time: str, sort: str, content: str) -> str:
        """Survives a migration, but no copy."""
        return f"{thread}:{time}:{sort}:{content}:{self._number(time, sort, content)}"

    def anchor(self, call_id: str) -> None:
        """Start the chain anew, so that it holds even in a fork that no longer names its root."""
        self.chain, self.apart = call_id, False

    def in_lineage(self, thread: str, ancestors: list[str], sort: str, content: str) -> list[str]:
        """Survive a copy. It does not say which ancestor wrote a message, so each is tried."""
        self.chain = digest(f"{self.chain}:{sort}:{content}")
        if self.apart:
            return [f"{thread}:{self.chain}"]
        return [self.chain, *(f"{ancestor}:{self.chain}" for ancestor in ancestors)]

    def _number(self, scope: str, sort: str, content: str) -> str:
        if scope != self.scope:
            self.scope, self.tallies = scope, {}
        if sort not in self.tallies:
            self.tallies[sort] = Tally()
        return self.tallies[sort].number(content)
