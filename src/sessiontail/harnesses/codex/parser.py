"""Turns a rollout's lines into messages. They come from `response_item`; `event_msg` repeats it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from sessiontail import timestamps
from sessiontail.harnesses.adapter import Parser, remember
from sessiontail.harnesses.codex import items, names, prompts, records, thread
from sessiontail.harnesses.codex.items import Said
from sessiontail.harnesses.codex.keys import Keys
from sessiontail.harnesses.codex.records import Envelope, Enveloped, Item, ItemLine, NoticeLine
from sessiontail.harnesses.codex.thread import Thread
from sessiontail.harnesses.decode import UUID
from sessiontail.model import Event, Inherited, Message, Parent, Session
from sessiontail.timestamps import EPOCH

_PAUSE_SECONDS = 2


class State(Struct, omit_defaults=True):
    thread: Thread | None = None
    bare: bool = False  # records have no envelope
    turn: str | None = None
    time: str | None = None  # of the last message
    past_copy: bool = False  # copies come first, and these have ended
    echoed: bool = False  # the next reply was shown to the user, so it is not a summary
    calls: dict[str, str] = {}  # the tool of each call that has no result yet
    keys: Keys = field(default_factory=Keys)


class CodexParser(Parser[State]):
    state_type = State
    # A reply that the next `compacted` line may prove to be its summary.
    _held: Sequence[Event] = ()

    def feed(self, record: bytes) -> Sequence[Event]:
        line = records.line(record)
        if isinstance(line, ItemLine):
            return self._item(line, line.payload)
        if isinstance(line, NoticeLine):
            return self._notice(line.payload)
        return self._unusual(line, record) if isinstance(line, Envelope) else ()

    def _unusual(self, line: Envelope, record: bytes) -> Sequence[Event]:
        if line.payload:
            match line.type:
                case "event_msg":
                    return self._notice(records.notice(line.payload))
                case "response_item":
                    return self._item(line, records.item(line.payload))
                case "compacted":
                    return self._compaction(line, records.compaction(line.payload))
                case "session_meta":
                    return self._header(records.header(line.payload))
        elif self.state.bare:
            return self._item(line, records.item(record))
        elif line.type is None and line.id and line.timestamp and not self.state.thread:
            events = self._header(records.header(record))
            self.state.bare = True
            return events
        return ()

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def release(self) -> Sequence[Event]:
        held, self._held = self._held, ()
        return held

    @property
    def harness_version(self) -> str | None:
        return self.state.thread.version if self.state.thread else None

    def _header(self, header: records.Header) -> Sequence[Event]:
        state, own = self.state, self.state.thread
        if own is None:
            own = state.thread = thread.of(header, self.file.path)
        elif header.id == own.session.id or state.time:
            return ()
        else:  # copied with its history: the parent's comes first, the root's last
            own.descends_from(header.id)
            if own.session.parent is None:
                self._learn(own, parent=Parent(header.id, "fork"))
        state.keys.chain = header.id
        return [self._session]

    def _notice(self, notice: records.Notice) -> Sequence[Event]:
        match notice.type:
            case "agent_message" | "item_completed":
                self.state.echoed = True
            case "task_started":
                self.state.turn = _turn(notice.turn_id) or self.state.turn
            case "task_complete" | "turn_aborted":
                return self.release()
            case "thread_name_updated" if self.state.thread and isinstance(notice.thread_name, str):
                if notice.thread_id == self._session.id and self._session.name is None:
                    return [*self.release(), replace(self._session, name=notice.thread_name)]
        return ()

    def _item(self, line: Enveloped, item: Item | None) -> Sequence[Event]:
        state = self.state
        if not (item and item.type in records.KNOWN and (own := self._thread())):
            return ()
        turn = state.turn
        if item.origin and item.origin.turn_id != turn:
            turn = _turn(item.origin.turn_id) or turn
        author = own.author(turn, line.ordinal)
        if item.type in records.CALLS:
            said = items.call(item)
            remember(state.calls, said.identity, items.answering_tool(said.parts[0]))
        elif item.type in records.RESULTS:
            tool = state.calls.get(item.call_id or item.type)
            said = items.result(item, tool, self.file.wants_tool_results)
            state.calls.pop(said.identity, None)
        elif item.type == "reasoning":
            said = items.reasoning(item)
        elif item.type == "agent_message":
            said = items.mail(item)
        elif item.role == "user":
            delegated = own.is_subagent and author not in own.ancestors
            said = items.prompt(item, "delegator" if delegated else "user")
            if not own.session.cwd and (cwd := prompts.cwd(said.identity)):
                self._learn(own, cwd=cwd)
        elif item.role == "assistant" and not records.is_compaction_output(line):
            said = items.reply(item)
        else:
            return ()
        earlier, events = self.release(), self._events(own, line, said, turn, author)
        if item.role == "assistant" and not (state.echoed or state.bare):
            self._held, events = events, []
        if item.role or said.sort == "result":
            state.echoed = False
        return [*earlier, *events] if earlier else events

    def _compaction(self, line: Envelope, compaction: records.Compaction) -> Sequence[Event]:
        said, earlier, turn = items.summary(compaction), self.release(), self.state.turn
        if not said.parts or not (own := self._thread()):
            return earlier
        summary = said.parts[0].text.strip()
        for reply in earlier:
            if isinstance(reply, Message) and reply.parts[0].text.strip() == summary:
                reply.parts = []
        return [*earlier, *self._events(own, line, said, turn, own.author(turn, line.ordinal))]

    def _events(
        self, own: Thread, line: Enveloped, said: Said, turn: str | None, author: str | None
    ) -> list[Event]:
        state, session = self.state, self._session
        time = timestamps.normal(line.timestamp) or state.time or session.started_at or EPOCH
        state.past_copy |= author == session.id
        source = None if state.past_copy else author
        events: list[Event] = []
        if turn:
            keys = state.keys.with_turn(said, turn, state.turn, copied=bool(source))
        else:
            if own.ancestors and state.time and _is_pause(state.time, time):
                events += self._paused(own, before_prompt=said.sort == "user")
            keys = state.keys.without_turn(said, session.id, own.ancestors, time)
        state.time = time
        if not said.parts:
            return events
        if session.upkeep:  # it may share a turn with its parent, and must not claim its words
            keys = tuple(f"{session.id}:{key}" for key in keys)
        events.append(Message(session, keys, time, said.parts))
        return [*events, Inherited(source)] if source else events

    def _paused(self, own: Thread, before_prompt: bool) -> list[Event]:
        """Without turn ids nothing marks the end of a copy, but a prompt after a pause is typed.

        Content still finds the copies. This settles what it cannot: the same words said next
        in both threads.
        """
        state = self.state
        copy_ends_here = before_prompt and not state.past_copy
        state.past_copy = True
        state.keys.apart |= before_prompt
        return [Inherited(own.ancestors[0])] if copy_ends_here else []

    def _thread(self) -> Thread | None:
        if self.state.thread is None and (own := thread.named_by(self.file.path)):
            self.state.thread, self.state.keys.chain = own, own.session.id
        return self.state.thread

    def _learn(self, own: Thread, **facts: object) -> None:
        own.session = replace(own.session, **facts)
        vars(self).pop("_session", None)

    @cached_property
    def _session(self) -> Session:
        """The session with its name, which the state must not hold."""
        assert self.state.thread
        session = self.state.thread.session
        parent = session.parent.id if session.parent else None
        return replace(session, name=names.own_name(self.file, session.id, parent))


def _turn(turn_id: object) -> str | None:
    """Ids that a migration makes up, such as `rollout-3`, collide between threads."""
    return turn_id if isinstance(turn_id, str) and UUID.fullmatch(turn_id) else None


def _is_pause(before: str, after: str) -> bool:
    try:
        gap = datetime.fromisoformat(after) - datetime.fromisoformat(before)
    except ValueError:
        return False
    return gap.total_seconds() >= _PAUSE_SECONDS
