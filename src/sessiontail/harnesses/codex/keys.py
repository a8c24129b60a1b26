"""What makes a message the same one, in a copy and after a migration.

Copies get new times and may get new ids, and a migration removes turns and ancestors' headers.
A turn id survives both. Messages from before there were turn ids get a key for each hazard.
"""

from hashlib import blake2b

from msgspec import Struct

from sessiontail.harnesses.codex.items import Said

_PAGE_SIZE = 32
_SHORTEST_RANDOM_ID = 20  # some model servers just count: call_0, call_1


class Tally(Struct, omit_defaults=True):
    """Numbers equal messages. A full page is turned, so it stays small and repeats no number."""

    page: int = 0
    counts: dict[str, int] = {}

    def count(self, content: str) -> int:
        if len(self.counts) == _PAGE_SIZE and content not in self.counts:
            self.page, self.counts = self.page + 1, {}
        self.counts[content] = self.counts.get(content, 0) + 1
        return self.counts[content]


class Keys(Struct, omit_defaults=True):
    scope: str | None = None  # what the tallies count within: a turn, or else a moment
    # One for each sort of message, since a subagent's copy leaves out whole sorts.
    tallies: dict[str, Tally] = {}
    chain: str = ""  # a digest of the conversation, from the root thread's id or the last call
    apart: bool = False  # a fork has left its parent, though the chain may not show it yet

    def with_turn(
        self, said: Said, turn: str, running: str | None, copied: bool
    ) -> tuple[str, ...]:
        """An item of another turn may turn up in the `running` one, whose count goes on."""
        key = f"{turn}:{self._numbered(said, running)}"
        # A copy may start within a turn, at a compaction, and so turn its pages elsewhere.
        if copied or said.sort == "summary" or self.tallies[said.sort].page:
            return key, *_by_id(said)
        return (key,)

    def without_turn(
        self, said: Said, thread: str, ancestors: list[str], time: str
    ) -> tuple[str, ...]:
        if said.sort == "call" and len(said.identity) >= _SHORTEST_RANDOM_ID:
            # From here on the chain holds even in a fork that no longer names its root.
            self.chain, self.apart = "", False
        self.chain = _digest(f"{self.chain}:{said.sort}:{said.identity}")
        # A copy does not say which ancestor wrote it, so each is tried.
        writers = [thread] if self.apart else ["", *ancestors]
        across_copies = [f"{writer}:{self.chain}" for writer in writers]
        across_migration = f"{thread}:{time}:{self._numbered(said, time)}"
        return *across_copies, across_migration, *_by_id(said)

    def _numbered(self, said: Said, scope: str | None) -> str:
        if scope != self.scope:
            self.scope, self.tallies = scope, {}
        if said.sort not in self.tallies:
            self.tallies[said.sort] = Tally()
        tally, content = self.tallies[said.sort], _digest(said.identity)
        count = tally.count(content)
        return f"{said.sort}:{content}:{tally.page}.{count}"


def _by_id(said: Said) -> list[str]:
    is_random = said.id and len(said.id) >= _SHORTEST_RANDOM_ID
    return [f"{said.id}:{_digest(said.identity)}"] if is_random else []


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
