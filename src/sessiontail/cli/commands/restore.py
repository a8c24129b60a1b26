import dataclasses

import click

from sessiontail.cli import options, queued, reports
from sessiontail.cli.output import complain, confirm, count, progress, say, say_json
from sessiontail.drivers.correct.forget import Restorable, plan_restoring, restore
from sessiontail.drivers.delivering import Outcome
from sessiontail.drivers.selection import Selection
from sessiontail.errors import SessiontailError
from sessiontail.settings.profile import Profile


@click.command("restore", cls=options.SelectingCommand)
@options.with_selection
@options.yes_option
@options.json_option
@options.with_profile
def command(profile: Profile, selection: Selection, yes: bool, as_json: bool) -> None:
    """Undo `forget`: bring sessions back to search, and send them again.

    It shows the cost and asks first. What was purged cannot be restored.

    \b
    Example:
      sessiontail restore --session 1c83f6
    """
    options.require_selection(selection)
    with queued.stoppable():
        plan = plan_restoring(profile, selection, progress)
        if profile.server and plan.backlog.entries:
            complain(reports.size_of(plan.backlog))
            confirm(f"Restore them, and send them to {profile.server}?", yes)
        outcome = restore(profile, plan.ids, progress) if plan.ids else Outcome()
    if as_json:
        excluded = plan.backlog.excluded_counts()
        facts = {"restored": plan.ids, "purged": plan.purged, "excluded": excluded}
        say_json(facts | dataclasses.asdict(outcome))
    else:
        _say_done(plan, outcome)
    reports.require_delivered(outcome)
    if plan.purged:
        raise SessiontailError(
            f"Purged for good, so not restored: {count(len(plan.purged), 'session')}."
        )
    if plan.bound:
        raise SessiontailError(
            f"Not restored: {count(len(plan.bound), 'subagent')} of a session that is still"
            " forgotten. Restore that one."
        )


def _say_done(plan: Restorable, outcome: Outcome) -> None:
    if plan.ids:
        say(f"Restored {count(len(plan.ids), 'session')}.")
    elif not plan.purged and not plan.bound:
        say("No forgotten session fits.")
    reports.say_outcome(outcome)
    for reason, documents in plan.backlog.excluded.items():
        say(f"Still held back: {count(len(documents), 'session')}, {reason}.")
