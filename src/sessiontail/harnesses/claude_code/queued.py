"""What the user types while the agent is busy.

It waits in a queue, and leaves it either as a turn of its own, which writes a `user` record, or
into the running turn. Recent releases then write an attachment; older ones only the queue's log.
"""

from msgspec import Struct

from sessiontail.harnesses.claude_code.records import Entry, Record
from sessiontail.harnesses.claude_code.words import speaker, typed
from sessiontail.harnesses.decode import text_of
from sessiontail.model import Part

_MOST_REPLIES_WAITED = 50  # after that, the process that held the queue is taken to have died


class _Waiting(Struct):
    entry: Entry
    text: str
    replies: int = 0
    removal: Record | None = None


class Queue:
    def __init__(self) -> None:
        self.waiting: list[_Waiting] = []

    def log(self, record: Record, timestamp: str) -> None:
        """Take a `queue-operation`. Often only `enqueue` says which message it means."""
        content = text_of(record.content)
        text = typed(content)
        if record.operation == "enqueue":
            if text:
                entry = Entry(record, (_key(timestamp, text),), timestamp, [Part("user", text)])
                self.waiting.append(_Waiting(entry, text))
            return
        meant = [w for w in self.waiting if not w.removal and (not content or w.text == text)]
        if record.operation == "remove" and record.reason in (None, "absorbed_mid_turn"):
            # A slash command always waits for a turn of its own.
            if absorbed := next((w for w in meant if content or w.text[0] != "/"), None):
                absorbed.removal = record
        else:  # it gets a `user` record, or was taken back
            for gone in meant if record.operation == "popAll" else meant[:1]:
                self.waiting.remove(gone)

    def attached(self, record: Record, timestamp: str) -> Entry | None:
        """Take a `queued_command` attachment, which knows better than the log who spoke."""
        attachment = record.attachment
        if not attachment or not (text := typed(text_of(attachment.prompt))):
            return None
        logged = next((w for w in self.waiting if w.text == text), None)
        if logged:
            self.waiting.remove(logged)
        kind = speaker(record, attachment.origin, record.is_meta or attachment.is_meta)
        if not kind or attachment.mode not in (None, "prompt"):
            return None
        ids = tuple(filter(None, (record.uuid, attachment.source_uuid)))
        keys = (ids or (_key(timestamp, text),)) + (logged.entry.keys if logged else ())
        return Entry(record, keys, timestamp, [Part(kind, text)])

    def prompted(self, prompt: Entry) -> None:
        """A `user` record that repeats what left the queue replaces it."""
        texts = [part.text for part in prompt.parts]
        if repeated := next((w for w in self.waiting if w.removal and w.text in texts), None):
            self.waiting.remove(repeated)
            prompt.keys += repeated.entry.keys

    def replied(self) -> list[Entry]:
        """The messages that this reply has read, and that only the log holds."""
        absorbed = [w.entry for w in self.waiting if w.removal]
        for waiting in self.waiting:
            waiting.replies += 1
        self.waiting = [
            w for w in self.waiting if not w.removal and w.replies < _MOST_REPLIES_WAITED
        ]
        return absorbed

    def release(self) -> list[Entry]:
        # A release that gives commands ids is about to write the attachment.
        return [w.entry for w in self.waiting if w.removal and not w.removal.command_uuid]


def _key(timestamp: str, text: str) -> str:
    return f"queued:{timestamp}:{text}"
