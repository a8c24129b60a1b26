"""`forget` and `restore`."""

import dataclasses
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple

from msgspec.structs import replace

from sessiontail.drivers.correct.adopters import Adopter, to_be_redone
from sessiontail.drivers.correct.errands import Waiting, run_errands
from sessiontail.drivers.correct.targets import enrolled, trial
from sessiontail.drivers.delivering import Outcome, deliver
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.retain.backlog import Backlog, Scope, gather
from sessiontail.drivers.selection import Selection
from sessiontail.flusher.flusher import connect
from sessiontail.flusher.foreign import signs
from sessiontail.flusher.predecessors import copies_by_peers
from sessiontail.flusher.titles import title_for
from sessiontail.hindsight.errors import ServerError
from sessiontail.ledger import Ledger, open_ledger
from sessiontail.model import Document
from sessiontail.pipeline.claiming import packed
from sessiontail.pipeline.disowning import hand_back
from sessiontail.pipeline.purging import purge
from sessiontail.pipeline.sources import Sources
from sessiontail.policy import jsonl
from sessiontail.policy.routing import Router
from sessiontail.settings.choices import NO_CHOICE, Choice, Choices, editing_choices
from sessiontail.settings.profile import Profile, load_profile

Place = tuple[str, str]  # a server and a bank


class Doomed(NamedTuple):
    document: Document
    title: str
    places: set[Place]
    by_peers: list[str]  # other tools' documents of it, which are not ours to delete
    keys: bytes

    @property
    def is_restorable(self) -> bool:
        return bool(self.keys or self.document.started_at)


class Plan(NamedTuple):
    doomed: list[Doomed]
    adopters: list[Adopter]  # that stay
    redone: list[int]  # the tokens of each of those that the server has to extract again


class Restorable(NamedTuple):
    ids: list[str]
    purged: list[str]
    bound: list[str]  # subagents of a session that stays forgotten
    backlog: Backlog  # what there is to send afterwards


def plan_forgetting(profile: Profile, selection: Selection, progress: Progress) -> Plan:
    with trial(profile, selection, progress, remote=True) as (ledger, documents):
        with ledger.transaction():
            lost = hand_back(ledger, documents)
        adopters = [
            Adopter(ledger.documents.get(number).id, ledger.lines.of(number), lost[number])
            for number in sorted(lost.keys() - {document.number for document in documents})
        ]
        redone = [each.own for each, _ in to_be_redone(ledger, profile, adopters)]
        router = Router(profile, ledger.documents.find)
        theirs = _by_peers(ledger, profile, router, documents)
        keys = ledger.keys.owned_by(document.number for document in documents)
        doomed = [
            Doomed(
                document,
                title_for(ledger, document),
                _places(ledger, profile, router, document),
                theirs.get(document.id, []),
                packed(keys[document.number]),
            )
            for document in documents
        ]
        return Plan(doomed, adopters, [jsonl.tokens(map(jsonl.encode, own)) for own in redone])


def forget(profile: Profile, plan: Plan, for_good: bool, progress: Progress) -> list[Waiting]:
    """The choice comes first, so that nothing sends a session again once it is deleted."""
    with editing_choices(profile.invocation.choices_file) as choices:
        for doomed in plan.doomed:
            id = doomed.document.id
            choice = Choice(purged=True) if for_good else choices.get(id, NO_CHOICE)
            choices[id] = replace(choice, forgotten=True, keys=doomed.keys)
    profile = load_profile(profile.invocation)
    with open_ledger(profile.state) as ledger:
        documents = enrolled(ledger, [each.document for each in plan.doomed])
        if plan.adopters:  # they are written again from the archive, which may have been lost
            read_files(ledger, profile, Sources(profile), progress)
        redone = list(to_be_redone(ledger, profile, plan.adopters))
        router = Router(profile, ledger.documents.find)
        with ledger.transaction():
            hand_back(ledger, documents)
            for document, doomed in zip(documents, plan.doomed, strict=True):
                ledger.errands.discard(document.number)
                for place in doomed.places | _places(ledger, profile, router, document):
                    ledger.errands.erase((document.number, *place))
            for (id, own, adopted), bank in redone:
                if profile.server and (fork := ledger.documents.find(id)):
                    ledger.errands.redo((fork.number, profile.server, bank), signs(adopted + own))
        if for_good and not purge(ledger, profile.choices):
            ledger.scrub()  # an earlier purge may have been stopped before this
        return run_errands(ledger, profile, _with_forks(ledger, plan), progress)


def plan_restoring(profile: Profile, selection: Selection, progress: Progress) -> Restorable:
    with trial(profile, selection, progress) as (ledger, documents):
        chosen = [(d.id, profile.choices.get(d.id, NO_CHOICE)) for d in documents]
        ids = [id for id, choice in chosen if choice.forgotten and not choice.purged]
        purged = [id for id, choice in chosen if choice.purged]
        choices = {**profile.choices, **_restored(profile.choices, ids)}
        lifted = dataclasses.replace(profile, choices=choices)
        router = Router(lifted, ledger.documents.find)
        left = {d.id for d in documents if router.route(d).forgotten}
        ids, bound = [id for id in ids if id not in left], sorted(left.difference(purged))
        return Restorable(ids, purged, bound, _gather(ledger, lifted, ids, progress))


def restore(profile: Profile, ids: Sequence[str], progress: Progress) -> Outcome:
    """A deletion that still waits is carried out first, so one half done does no harm."""
    with editing_choices(profile.invocation.choices_file) as choices:
        choices.update(_restored(choices, ids))
    profile = load_profile(profile.invocation)
    with open_ledger(profile.state) as ledger:
        documents = [entry.document for entry in _gather(ledger, profile, ids, progress).entries]
        if not profile.server:
            return Outcome()
        with progress("Processing", len(documents)) as advance:
            return deliver(ledger, profile, documents, advance)


def _with_forks(ledger: Ledger, plan: Plan) -> list[Document]:
    """A fork's errand may be left from an earlier run, which took its adopted lines."""
    ids = {each.document.id for each in plan.doomed}
    chosen = ids | {each.document_id for each in plan.adopters}
    return [d for d in ledger.documents.all() if d.id in chosen or d.parent_document_id in ids]


def _places(ledger: Ledger, profile: Profile, router: Router, document: Document) -> set[Place]:
    """Also its bank of today, where it may have gone before the state was lost."""
    places = {(row.server, row.bank) for row in ledger.deliveries.of(document.number)}
    return places | ({(profile.server, router.route(document).bank)} if profile.server else set())


def _by_peers(
    ledger: Ledger, profile: Profile, router: Router, documents: Sequence[Document]
) -> dict[str, list[str]]:
    found = {}
    if profile.server:
        with suppress(ServerError), connect(profile) as client:
            for document in documents:
                copies = copies_by_peers(ledger, client, router.route(document).bank, document)
                found[document.id] = [copy.id for copy in copies]
    return found


def _restored(choices: Choices, ids: Collection[str]) -> Choices:
    chosen = (id for id in ids if id in choices and not choices[id].purged)
    return {id: replace(choices[id], forgotten=False, keys=b"") for id in chosen}


def _gather(ledger: Ledger, profile: Profile, ids: Sequence[str], progress: Progress) -> Backlog:
    if not ids:
        return Backlog()
    scope = Scope(Sources(profile), Selection(sessions=ids))
    with connect(profile) if profile.server else nullcontext() as client:
        return gather(ledger, profile, scope, progress, client)
