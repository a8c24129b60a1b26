"""Turns a rollout's lines into messages. They come from `response_item`; `event_msg` repeats it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from sessiontail import timestamps
from sessiontail.harnesses.adapter import Parser
from sessiontail.harnesses.codex import names, prompts, records, thread, tools
from sessiontail.harnesses.codex.keys import Keys, digest, is_random
from sessiontail.harnesses.codex.records import Envelope, Item, joined
from sessiontail.harnesses.codex.thread import UUID, Thread
from sessiontail.model import Event, Inherited, Kind, Message, Parent, Part, Session

_MOST_OPEN_CALLS = 64
_PAUSE_SECONDS = 2


class State(Struct, omit_defaults=True):
    thread: Thread | None = None
    bare: bool = False  # records have no envelope
    turn: str | None = None
    time: str | None = None  # of the last message
    past_copy: bool = False
    echoed: bool = False  # the next reply was shown to the user, so it is no summary
    calls: dict[str, str] = {}  # the tool of each call that has no result yet
    keys: Keys = field(default_factory=Keys)


class CodexParser(Parser[State]):
    state_type = State
    # A reply that the next `compacted` line may prove to be its summary.
    _held: Sequence[Event] = ()

    def feed(self, record: bytes) -> Sequence[Event]:
        line = records.envelope(record)
        if not isinstance(line, Envelope):
            return ()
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

    def _item(self, line: Envelope, item: Item | None) -> Sequence[Event]:
        state = self.state
        if item is None or item.role in ("developer", "system") or not (own := self._thread()):
            return ()
        turn = (_turn(item.origin.turn_id) if item.origin else None) or state.turn
        sort, text, parts = self._read(own, line, item, turn)
        if item.role == "user" and not own.session.cwd and (cwd := prompts.cwd(text)):
            self._learn(own, cwd=cwd)
        if item.type in records.CALLS and item.call_id:
            self._open(item.call_id, parts[0])
        earlier, events = self.release(), self._message(own, line, turn, sort, text, item.id, parts)
        if item.role == "assistant" and not (state.echoed or state.bare):
            self._held, events = events, []
        if item.role or item.type in records.RESULTS:
            state.echoed = False
        return [*earlier, *events] if earlier else events

    def _read(
        self, own: Thread, line: Envelope, item: Item, turn: str | None
    ) -> tuple[str, str, list[Part]]:
        """The item's sort and the text that identifies it, as in the file, and its parts."""
        if item.type in records.CALLS:
            call = tools.call(item)
            return "call", item.call_id or f"{item.type}:{call.arguments}", [call]
        if item.type in records.RESULTS:
            call_id = item.call_id or ""
            result = tools.result(item, self.state.calls.get(call_id), self.file.wants_tool_results)
            self.state.calls.pop(call_id, None)
            return "result", call_id, [result]
        if item.type == "reasoning":
            text = joined(item.summary)
            return "reasoning", text, _parts("thinking", text)
        text = joined(item.content)
        if item.type == "agent_message":
            # Mail that goes up the tree is an answer, which its writer's own file holds.
            downward = (item.recipient or "").startswith(f"{item.author}/")
            task = text.partition("\nPayload:\n")[2] if downward else ""
            return "mail", text, _parts("delegator", task)
        if item.role == "user":
            delegated = own.is_subagent and own.author(turn, line.ordinal) not in own.ancestors
            return "user", text, prompts.parts(item, "delegator" if delegated else "user")
        marks = records.marks(line.metadata) if line.metadata else None
        is_reply = item.role == "assistant" and not (marks and marks.compaction_output)
        sort = "commentary" if item.phase == "commentary" else "reply"
        return sort, text, _parts("assistant", text) if is_reply else []

    def _compaction(self, line: Envelope, compaction: records.Compaction) -> Sequence[Event]:
        text, own = compaction.message or "", self._thread()
        if not text or not own:
            return self.release()
        summary = text.partition("\n")[2] if text.startswith(prompts.SUMMARY_PREAMBLE) else text
        earlier = self.release()
        for reply in earlier:
            if isinstance(reply, Message) and reply.parts[0].text.strip() == summary.strip():
                reply.parts = []
        window = compaction.window_id if isinstance(compaction.window_id, str) else None
        parts = _parts("summary", summary)
        return [
            *earlier,
            *self._message(own, line, self.state.turn, "summary", text, window, parts),
        ]

    def _message(
        self,
        own: Thread,
        line: Envelope,
        turn: str | None,
        sort: str,
        text: str,
        item_id: str | None,
        parts: list[Part],
    ) -> list[Event]:
        state, session, content = self.state, self._session, digest(text)
        time = timestamps.normal(line.timestamp) or state.time or session.started_at
        time = time or timestamps.EPOCH
        events: list[Event] = []
        if turn:
            keys = [state.keys.in_turn(turn, state.turn, sort, content)]
        else:
            # Nothing marks where such a copy ends, but nobody types as fast as it is written.
            # That only settles what content cannot: the same words, said next in both threads.
            if own.ancestors and state.time and _paused(state.time, time):
                state.keys.apart |= sort == "user"
                if sort == "user" and not state.past_copy:
                    events.append(Inherited(own.ancestors[0]))
                state.past_copy = True
            if sort == "call" and is_random(text):
                state.keys.anchor(digest(text))
            keys = state.keys.in_lineage(session.id, own.ancestors, sort, content)
            keys.append(state.keys.in_file(session.id, time, sort, content))
        state.time = time
        author = own.author(turn, line.ordinal) if own.ancestors and not state.past_copy else None
        state.past_copy |= author == session.id
        copied = author is not None and not state.past_copy
        needs_id = copied or sort == "summary" or state.keys.overflowed(sort)
        if item_id and needs_id and is_random(item_id):
            keys.append(f"{item_id}:{content}")
        if parts:
            if session.upkeep:  # it may share a turn with its parent, and must not claim its words
                keys = [f"{session.id}:{key}" for key in keys]
            events.append(Message(session, tuple(keys), time, parts))
            if author and copied:
                events.append(Inherited(author))
        return events

    def _open(self, call_id: str, call: Part) -> None:
        calls = self.state.calls
        calls[call_id] = tools.answering_tool(call)
        if len(calls) > _MOST_OPEN_CALLS:
            del calls[next(iter(calls))]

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


def _parts(kind: Kind, text: str) -> list[Part]:
    return [Part(kind, text)] if text else []


def _paused(before: str, after: str) -> bool:
    try:
        gap = datetime.fromisoformat(after) - datetime.fromisoformat(before)
    except ValueError:
        return False
    return gap.total_seconds() >= _PAUSE_SECONDS
