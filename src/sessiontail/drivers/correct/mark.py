"""`mark`: one session's own tags, context and leave to be retained."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessiontail.drivers.correct.errands import Waiting, run_errands
from sessiontail.drivers.correct.targets import enrolled, sent, trial
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.reading import read_files
from sessiontail.drivers.selection import Selection, find_session
from sessiontail.errors import SettingsError
from sessiontail.ledger import open_ledger
from sessiontail.model import Document
from sessiontail.pipeline.sources import Sources
from sessiontail.policy.routing import Router
from sessiontail.settings.choices import NO_CHOICE, Choice, editing_choices
from sessiontail.settings.profile import Profile, load_profile


class Marks(NamedTuple):
    tags: Sequence[str] = ()
    context: str | None = None  # "" takes it away
    retain: bool | None = None
    clear: bool = False

    def on(self, choice: Choice) -> Choice:
        if self.clear:
            choice = replace(choice, tags=(), context=None, retain=None)
        return replace(
            choice,
            tags=tuple(dict.fromkeys([*choice.tags, *self.tags])),
            context=choice.context if self.context is None else self.context,
            retain=choice.retain if self.retain is None else self.retain,
        )


class Marked(NamedTuple):
    document: Document
    choice: Choice
    held: str | None
    was_sent: bool
    waiting: list[Waiting]


def mark(profile: Profile, session: str, marks: Marks, progress: Progress) -> Marked:
    with trial(profile, Selection(sessions=[session]), progress) as (copy, family):
        document = find_session(copy, session)
    with editing_choices(profile.invocation.choices_file) as choices:
        before = choices.get(document.id, NO_CHOICE)
        if before.is_forgotten and marks.retain:
            step = "It was purged, for good" if before.purged else "Use `sessiontail restore`"
            raise SettingsError(f"{document.id} is forgotten. {step}.")
        choice = choices[document.id] = marks.on(before)
    profile = load_profile(profile.invocation)
    with open_ledger(profile.state) as ledger:
        router = Router(profile, ledger.documents.find)
        family = enrolled(ledger, family)
        ids = sent(ledger, profile, family).banks.keys()
        on_server = [each for each in family if each.id in ids]
        if not all(each.line_count for each in on_server):  # a lost state, and the title with it
            read_files(ledger, profile, Sources(profile), progress)
        routed = ((each, router.route(each).destination) for each in on_server)
        banks = [(each, bank) for each, bank in routed if bank]
        with ledger.transaction():
            for each, bank in banks:
                ledger.errands.relabel((each.number, profile.server or "", bank))
        waiting = run_errands(ledger, profile, [each for each, _ in banks], progress)
        return Marked(document, choice, router.route(document).held, bool(on_server), waiting)
