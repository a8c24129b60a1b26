"""The documents that one slice touches, and what its sessions say of them."""

from collections.abc import Iterable
from zlib import crc32

import structlog
from msgspec.structs import replace

from sessiontail.differ.partial_ids import completed
from sessiontail.ledger import Ledger
from sessiontail.model import PARTIAL, Document, Message, Session, Wish, document_id
from sessiontail.pipeline.surroundings import Surroundings
from sessiontail.policy.content import shorten
from sessiontail.policy.injected import without_injected
from sessiontail.policy.redact import Redactor
from sessiontail.policy.routing import Route, Router
from sessiontail.policy.upkeep import upkeep_of
from sessiontail.settings.profile import Profile

log = structlog.get_logger()

_LONGEST_NAME = 200


class Roster:
    """Lives for one slice."""

    def __init__(
        self,
        ledger: Ledger,
        profile: Profile,
        redactor: Redactor,
        surroundings: Surroundings,
        harness: str,
        file: int,
    ) -> None:
        self._table, self._redactor, self._harness = ledger.documents, redactor, harness
        self._files, self._file = ledger.files, file
        self._surroundings = surroundings
        surroundings.forget_visits()  # this file may be a session's second, with wishes of its own
        self._rewished: set[int] = set()
        self._router = Router(profile, self._find)
        self._profile = profile
        self._whole_ids: dict[str, str] = {}
        self._by_id: dict[str, Document] = {}
        self._by_number: dict[int, Document] = {}
        self._routes: dict[int, Route] = {}
        self._names: dict[int, str] = {}
        self._latest: tuple[Session, Document] | None = None

    def of(self, session: Session) -> Document:
        if not self._latest or self._latest[0] is not session:
            whole = replace(session, id=self._whole(session.id))
            self._latest = session, self._open(self._id_of(whole), whole.id)
        return self._latest[1]

    def numbered(self, number: int) -> Document:
        return self._by_number.get(number) or self._keep(self._table.get(number))

    def ancestor(self, session_id: str, copy: Session) -> Document:
        """One that was never seen is taken to have run where its copy says."""
        session_id = self._whole(session_id)
        document = self._open(document_id(self._harness, session_id), session_id)
        if document.cwd is None:
            self._place(document, copy.cwd)
        return document

    def route(self, document: Document) -> Route:
        if document.number not in self._routes:
            self._routes[document.number] = self._router.route(document)
        return self._routes[document.number]

    def learn(self, sessions: Iterable[Session]) -> None:
        linked: set[int] = set()
        for session in sessions:
            document = self.of(session)
            if document.number not in linked:  # by its file, pi-hindsight knows a session
                self._files.link(self._file, [document.number])
                linked.add(document.number)
            if self._surroundings.revisit(document, session.wish):
                self._rewished.add(document.number)
                self._routes.clear()
            if parent := session.parent:
                id = self._whole(parent.id)
                if document_id(self._harness, id) != document.id and not id.endswith(PARTIAL):
                    document.parent_id, document.relation = id, parent.relation
            document.agent = session.agent or document.agent
            document.upkeep = session.upkeep or document.upkeep
            if session.name is not None:
                self._names[document.number] = session.name
            if document.started_at is None:
                document.session_id = self._whole(session.id)  # a stand-in only had its id
                self._place(document, session.cwd)
            elif session.started_at:
                document.started_at = min(document.started_at, session.started_at)

    def released(self) -> list[Document]:
        """Those whose held messages a change of wishes has just let in."""
        changed = map(self.numbered, self._rewished)
        return [d for d in changed if d.held_count and d.started_at and not self.route(d).held]

    def settle(self, document: Document, first: Message) -> None:
        """The first own message decides, once, when and where the session ran."""
        own = self.of(first.session) is document
        document.started_at = (own and first.session.started_at) or first.timestamp
        self._place(document, first.session.cwd)
        prompt = next((part.text for part in first.parts if part.kind == "user"), "")
        document.upkeep = document.upkeep or upkeep_of(document.cwd, without_injected(prompt))
        self._routes.clear()

    def save(self) -> None:
        for number, name in self._names.items():
            document = self._by_number[number]
            if (document.cwd or document.started_at) and not self.route(document).held:
                document.name = shorten(self._redactor.clean(name), _LONGEST_NAME) or None
        for document in list(self._by_number.values()):  # routing may load a parent
            if document.held_count and not document.line_count and self.route(document).held:
                document.wishes = tuple(map(_without_text, document.wishes))
            self._table.save(document)

    def _place(self, document: Document, cwd: str | None) -> None:
        if cwd and cwd != document.cwd:
            self._surroundings.place(document, cwd)
            self._routes.clear()

    def _whole(self, session_id: str) -> str:
        """An id that the user named comes first: it may be that of an exclusion."""
        if not session_id.endswith(PARTIAL):
            return session_id
        if session_id not in self._whole_ids:
            start = document_id(self._harness, session_id.removesuffix(PARTIAL))
            known = [
                *self._profile.choices,
                *(rule.match.session or "" for rule in self._profile.settings.rules),
                *(document.id for document in self._table.with_id_holding(start)),
            ]
            self._whole_ids[session_id] = completed(self._harness, session_id, known)
        return self._whole_ids[session_id]

    def _id_of(self, session: Session) -> str:
        usual = document_id(self._harness, session.id, session.agent_id)
        first = self._find(usual) if session.reusable_id else None
        if first and session.started_at and first.started_at not in (None, session.started_at):
            other = f"{usual}:{session.started_at}"
        elif (
            first
            and not session.started_at
            and session.cwd
            and first.cwd not in (None, session.cwd)
        ):
            other = f"{usual}:{crc32(session.cwd.encode()):08x}"
        else:
            return usual
        if not self._find(other):
            log.warning("two sessions share an id, so the later gets its own", document=other)
        return other

    def _open(self, id: str, session_id: str) -> Document:
        new = Document(id=id, harness=self._harness, session_id=session_id)
        return self._find(id) or self._keep(self._table.add(new))

    def _find(self, id: str) -> Document | None:
        if id not in self._by_id and (document := self._table.find(id)):
            self._keep(document)
        return self._by_id.get(id)

    def _keep(self, document: Document) -> Document:
        self._by_id[document.id] = self._by_number[document.number] = document
        return document


def _without_text(wish: Wish) -> Wish:
    """The entry is read again when the session is released."""
    return replace(wish, context="") if wish.context else wish
