"""Memory notes in Markdown. A note is a document, and each version of it is a message.

The facts of a MEMORY.md are the messages of one document. All are the assistant's: an agent keeps
these files, and nothing in them tells a line that the user typed.
"""

from collections.abc import Iterable, Sequence
from pathlib import PurePath, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from sessiontail.harnesses.adapter import Adapter, Parser, printable
from sessiontail.harnesses.notes.markdown import Fact, free_facts, split_front_matter, stamped_facts
from sessiontail.harnesses.notes.store import FACTS, Store, store_of
from sessiontail.model import Event, Message, Part, Session
from sessiontail.timestamps import normal


class NotesParser(Parser[Struct]):
    """Its one record is the whole file."""

    state_type = Struct

    def feed(self, record: bytes) -> Sequence[Event]:
        if self.file.path.suffix != ".md":
            return ()
        store = store_of(self.file)
        name = self.file.path.relative_to(store.folder)
        text = record.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        fields, body = split_front_matter(text)
        session = _named_session(store, name)
        if str(name) == FACTS:
            return self._facts(
                session, (stamped_facts if store.is_pi_remember else free_facts)(body)
            )
        if store.is_pi_remember and (name.parts[0] != "notes" or fields is None):
            return ()
        return self._note(session, fields or {}, body)

    def _facts(self, session: Session, facts: Iterable[Fact]) -> list[Event]:
        messages: list[Event] = []
        for text, id, created_at, heading in facts:
            keys = self._keys(session, f"{heading}:{text}")
            if id:
                keys = (f"{id}:{created_at}:{text}", *keys)
            part = Part("assistant", f"{heading}: {text}" if heading else text)
            messages.append(Message(session, keys, created_at or self.file.modified, [part]))
        return messages

    def _note(self, session: Session, fields: dict[str, str], body: str) -> list[Event]:
        description = fields.get("description")
        text = "\n\n".join(filter(None, (description, body)))
        created_at = normal(fields.get("created-date"))
        modified_at = normal(fields.get("last-modified-date") or fields.get("modified"))
        session = replace(session, name=fields.get("name") or description or session.name)
        if id := fields.get("memory-id"):
            # It is unique within its store alone, but no two notes share the minute as well.
            session = replace(session, id=id, started_at=created_at, reusable_id=bool(created_at))
        # The stated time tells a return to an earlier text from that text itself.
        keys = self._keys(session, f"{modified_at}:{text}")
        at = modified_at or created_at or self.file.modified
        return [Message(session, keys, at, [Part("assistant", text)])] if text else []

    def _keys(self, session: Session, version: str) -> tuple[str, ...]:
        """The first survives a move, and the second a change in what is known of the project."""
        return f"{session.id}:{version}", f"{printable(self.file.path)}:{version}"


def _named_session(store: Store, name: PurePath) -> Session:
    """Known by its project and its place in the store, which are the same on every machine."""
    cwd = store.cwd and str(printable(PurePath(store.cwd)))
    project = PureWindowsPath(cwd or printable(store.folder.parent)).name
    name = printable(name)
    id = ":".join((project, *name.with_suffix("").parts))
    title = f"Memory of {project}" if str(name) == FACTS else name.stem
    return Session(id=id, cwd=cwd, name=title, reusable_id=True)


ADAPTER = Adapter(
    name="notes",
    version=1,
    roots=lambda home, env: (),
    recognises=lambda path, records: False,
    parser=NotesParser,
    suffixes=(".md",),
    opt_in=True,
    follows_links=False,  # a cloned repository could link to any file of the user's
)
