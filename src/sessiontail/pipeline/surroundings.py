"""Notes on a document what its folder says of it, so that the router needs no disk."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

import structlog
from msgspec.structs import replace

from sessiontail.host.git import project_folders, project_name
from sessiontail.host.wishes import repository_wishes
from sessiontail.ledger import Ledger
from sessiontail.model import Document, Wish
from sessiontail.peers import ids, wishes
from sessiontail.policy.content import redactor_for, shorten
from sessiontail.policy.redact import Redactor
from sessiontail.settings.profile import Profile
from sessiontail.settings.repository import REPOSITORY_FILE, is_own_tag

log = structlog.get_logger()

_LONGEST_LABEL = 100
_LONGEST_CONTEXT = 2000
_MOST_TAGS = 50


class Surroundings:
    """Looks at each folder once, so it lives for one job."""

    def __init__(self, ledger: Ledger, profile: Profile, redactor: Redactor | None = None) -> None:
        self._ledger, self._profile, self._redactor = ledger, profile, redactor
        self._is_folder = functools.cache(os.path.isdir)
        self._project_name = functools.cache(project_name)
        self._repository = functools.cache(lambda at: repository_wishes(project_folders(at)))
        self._epimetheus = functools.cache(wishes.epimetheus_project)
        self._clean = functools.cache(self._cleaned)
        self._visited: set[str] = set()

    def forget_visits(self) -> None:
        self._visited.clear()

    def place(self, document: Document, cwd: str) -> None:
        # A deleted folder no longer says whose it was, but an earlier session there may.
        earlier = None if self._is_folder(cwd) else self._ledger.documents.latest_at(cwd)
        document.cwd = cwd
        document.repository = (earlier and earlier.repository) or self._project_name(cwd)
        document.project = document.repository
        document.wishes = (
            *(wish for wish in document.wishes if not wish.file),
            *filter(_is_repositorys, earlier.wishes if earlier else ()),
        )
        self._visited.discard(document.id)
        self.revisit(document)

    def revisit(self, document: Document, entry: Wish | None = None) -> bool:
        """Take up the files as they are now, and a new `entry`. True if anything changed."""
        if document.id in self._visited and not entry:
            return False
        self._visited.add(document.id)
        before = document.wishes
        entries = [
            wish for wish in (entry and self._clean(entry), *before) if wish and not wish.file
        ]
        latest = [max(entries, key=lambda wish: wish.at)] if entries else []
        detached = any(wish.detached for wish in latest)
        document.wishes = (*latest, *self._in_files(document, detached))
        names = (wish.project for wish in document.wishes if wish.project)
        document.project = next(names, document.repository or document.project)
        for wish in document.wishes:
            if wish.broken and wish not in before:
                _warn(wish.held)
        return document.wishes != before

    def _in_files(self, document: Document, detached: bool) -> list[Wish]:
        if not (cwd := document.cwd) or not os.path.isabs(cwd):
            return []
        known = [wish for wish in document.wishes if wish.file]
        found = list(self._repository(cwd))
        if not self._is_folder(cwd):
            # Its main checkout may still be there, though the folder no longer leads to it.
            found += repository_wishes(map(_folder, filter(_is_repositorys, known)))
            kept = [w for w in known if not (_is_repositorys(w) and self._is_folder(_folder(w)))]
        elif document.harness in ids.PI_HARNESSES:
            found += filter(None, [None if detached else self._epimetheus(cwd)])
            sidecars = wishes.pi_hindsight_folder(cwd)
            found += self._sidecars(document, cwd) if self._is_folder(sidecars) else []
            # The choice was made for this session, and stands when the extension's files go.
            kept = [wish for wish in known if _folder(wish) == sidecars and not wish.broken]
        else:
            kept = []
        return list({wish.file: wish for wish in (*kept, *map(self._clean, found))}.values())

    def _sidecars(self, document: Document, cwd: str) -> Iterable[Wish]:
        invocation, paths = self._profile.invocation, self._ledger.files.paths_of(document.number)
        spelt = (s for path in paths for s in ids.spellings(path, invocation.home, invocation.env))
        keys = map(ids.file_key, spelt)
        return filter(None, (wishes.pi_hindsight_wish(cwd, key) for key in keys))

    def _cleaned(self, wish: Wish) -> Wish:
        tags = filter(None, map(self._label, wish.tags[:_MOST_TAGS]))
        return replace(
            wish,
            file=wish.file and _storable(wish.file),
            held=wish.held and _storable(wish.held),
            project=wish.project and self._label(wish.project),
            tags=tuple(tag for tag in tags if not is_own_tag(tag)),
            context=wish.context and self._redact(wish.context)[:_LONGEST_CONTEXT],
        )

    def _label(self, text: str) -> str:
        return "".join(filter(str.isprintable, shorten(self._redact(text), _LONGEST_LABEL)))

    def _redact(self, text: str) -> str:
        self._redactor = self._redactor or redactor_for(self._profile)
        return self._redactor.clean(_storable(text))


def follow_wishes(
    ledger: Ledger, profile: Profile, documents: Iterable[Document]
) -> list[Document]:
    """Bring the documents and their rows up to date, and return those that changed."""
    surroundings = Surroundings(ledger, profile)
    changed = [d for d in documents if d.number and surroundings.revisit(d)]
    if changed:
        with ledger.transaction():
            surroundings = Surroundings(ledger, profile)
            for document in changed:
                row = ledger.documents.get(document.number)  # a reader may have added to it
                surroundings.revisit(row)
                ledger.documents.save(row)
    return changed


@functools.lru_cache(maxsize=64)  # once, however many sessions it holds back
def _warn(reason: str) -> None:
    log.warning("a project's sessions are not retained", reason=reason)


def _is_repositorys(wish: Wish) -> bool:
    return os.path.basename(wish.file or "") == REPOSITORY_FILE


def _folder(wish: Wish) -> Path:
    return Path(wish.file or "").parent


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
