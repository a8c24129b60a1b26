from collections.abc import Sequence

import click

from sessiontail import timestamps
from sessiontail.cli import options, queued
from sessiontail.cli.output import complain, confirm, count, progress, say, say_json
from sessiontail.drivers.correct.errands import Waiting
from sessiontail.drivers.correct.forget import Doomed, Plan, forget, plan_forgetting
from sessiontail.drivers.selection import Selection
from sessiontail.errors import SettingsError
from sessiontail.model import short_id
from sessiontail.policy.content import shorten
from sessiontail.settings.profile import Profile

_MOST_LISTED = 20
_WIDTH = 78


@click.command("forget", cls=options.SelectingCommand)
@options.with_selection
@click.option("--purge", is_flag=True, help="Also erase the text from the archive, for good.")
@options.yes_option
@options.json_option
@options.with_profile
def command(profile: Profile, selection: Selection, purge: bool, yes: bool, as_json: bool) -> None:
    """Take sessions and their subagents off the server and out of search.

    They are never sent again, unless you `restore` them. The harness's own files are not touched.

    \b
    Example:
      sessiontail forget --session 1c83f6
    """
    options.require_selection(selection)
    with queued.stoppable():
        plan = plan_forgetting(profile, selection, progress)
        if not (doomed := plan.doomed):
            raise SettingsError("No session fits. `sessiontail sessions` lists them.")
        _show(plan)
        ending = " and erase the text for good" if purge else ""
        confirm(f"Forget {count(len(doomed), 'session')}{ending}?", yes)
        waiting = forget(profile, plan, purge, progress)
    if as_json:
        ids = [each.document.id for each in doomed]
        rest = {"queued": [w._asdict() for w in waiting], "other_tools": _by_peers(doomed)}
        say_json({"forgotten": ids, "purged": purge, **rest})
    else:
        _say_done(doomed, purge, waiting)
    queued.require_done(waiting, "The deletion", profile.server)


def _show(plan: Plan) -> None:
    doomed = plan.doomed
    for document, title, *_ in doomed[:_MOST_LISTED]:
        day = timestamps.local(document.last_at)[:10]
        about = short_id(document.id), day, document.project, title
        complain("  " + shorten(" · ".join(filter(None, about)), _WIDTH))
    if len(doomed) > _MOST_LISTED:
        complain(f"  and {len(doomed) - _MOST_LISTED:,} more")
    for server, bank in sorted({place for each in doomed for place in each.places}):
        complain(f"To delete from bank {bank} at {server}.")
    if plan.redone:
        complain(
            f"To extract again without what was copied: {count(len(plan.redone), 'fork')},"
            f" about {count(sum(plan.redone), 'token')}."
        )
    if lacking := sum(not each.is_restorable for each in doomed):
        complain(f"Not on this machine, so beyond `restore`: {count(lacking, 'session')}.")


def _by_peers(doomed: Sequence[Doomed]) -> list[str]:
    return [document_id for each in doomed for document_id in each.by_peers]


def _say_done(doomed: Sequence[Doomed], purge: bool, waiting: Sequence[Waiting]) -> None:
    say(f"Forgot {count(len(doomed), 'session')}.")
    if not any(each.places for each in doomed):
        say("No server is named, so nothing was deleted on one.")
    elif theirs := _by_peers(doomed):
        say("Another tool's copies are still in the bank. To be rid of them, delete them there:")
        for document_id in theirs:
            say(f"  {document_id}")
    elif not waiting:
        say("Nothing of that is left in the bank.")
    if purge:
        say("The text is erased from the archive. The harness's own files still have it.")
    elif any(each.is_restorable for each in doomed):
        say("`sessiontail restore` undoes this; `forget --purge` erases the archive's copy.")
