import dataclasses
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import click

from sessiontail.cli import options, reports
from sessiontail.cli.commands.preview import preview
from sessiontail.cli.output import complain, confirm, count, note, progress, say, say_json
from sessiontail.drivers.delivering import Outcome, deliver
from sessiontail.drivers.retain.backlog import Backlog, Scope, gather
from sessiontail.drivers.selection import Selection
from sessiontail.errors import SessiontailError
from sessiontail.flusher.flusher import connect
from sessiontail.ledger import Ledger, open_ledger
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile


@click.command("backfill")
@options.path_arguments
@options.with_selection
@options.max_tokens_option
@options.yes_option
@click.option("--no-wait", is_flag=True, help="Return once the server has taken everything.")
@click.option("--dry-run", is_flag=True, help="The same as `preview`.")
@options.json_option
@options.with_profile
def command(
    profile: Profile,
    paths: tuple[Path, ...],
    format: str | None,
    selection: Selection,
    max_tokens: int | None,
    yes: bool,
    no_wait: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Retain past sessions.

    All that is not excluded goes into the local archive. With a server named, it then shows the
    size of the selected sessions, asks, sends them, and waits until the server has processed them.
    Stop it at any time: the next run goes on from there.

    \b
    Example:
      sessiontail backfill --since 90d --max-tokens 500000
    """
    scope = Scope(Sources(profile, paths, format), selection, max_tokens)
    if dry_run:
        preview(profile, scope, as_json)
        return

    def agree(question: str) -> bool:
        confirm(question, yes)
        return True

    backfill(profile, scope, agree, wait=not no_wait, as_json=as_json)


def backfill(
    profile: Profile,
    scope: Scope,
    agree: Callable[[str], bool],
    *,
    wait: bool = True,
    as_json: bool = False,
) -> None:
    """Archives, then sends if `agree` does."""
    if not (profile.server or as_json or scope.max_tokens is not None):
        scope = dataclasses.replace(scope, wants_entries=False)
    try:
        with open_ledger(profile.state) as ledger:
            with connect(profile) if profile.server else nullcontext() as client:
                backlog = gather(ledger, profile, scope, progress, client)
            outcome = _send(ledger, profile, backlog, agree, wait)
    except KeyboardInterrupt:
        raise SessiontailError(
            "\nStopped. Nothing is lost, and what you agreed to send stays queued."
            " Run it again to go on."
        ) from None
    if not backlog.files and not backlog.entries:
        reports.say_where_it_looked(scope.sources)
    elif not as_json:
        _say_summary(backlog, outcome, profile)
    if as_json:
        say_json(_summary(backlog, outcome, profile))
    reports.require_delivered(outcome)
    reports.require_named_files_read(backlog, scope.sources)


def _send(
    ledger: Ledger, profile: Profile, backlog: Backlog, agree: Callable[[str], bool], wait: bool
) -> Outcome:
    if not profile.server or not backlog.entries:
        return Outcome()
    complain(reports.size_of(backlog))
    reports.suggest_larger_chunks(backlog, profile.server)
    if not agree(reports.sending_question(backlog, profile.server)):
        return Outcome()
    documents = [entry.document for entry in backlog.entries]
    with progress("Processing" if wait else "Sending", len(documents)) as advance:
        return deliver(ledger, profile, documents, advance, wait=wait)


def _say_summary(backlog: Backlog, outcome: Outcome, profile: Profile) -> None:
    archived = count(backlog.counts["lines"], "new message")
    say(f"Archived {archived} from {count(backlog.files, 'file')}.")
    reports.say_outcome(outcome)
    reports.say_left_out(backlog)
    if not profile.server:
        say()
        note(f"No server is named, so sessions are kept in the local archive in {profile.state}.")
        note(f"{reports.NO_SERVER} and run `sessiontail backfill` again.")


def _summary(backlog: Backlog, outcome: Outcome, profile: Profile) -> dict[str, object]:
    return {
        "server": profile.server,
        "files": backlog.files,
        "archived": backlog.counts["lines"],
        **backlog.totals(),
        **dataclasses.asdict(outcome),
        "left_out": {
            **{kind: backlog.counts[kind] for kind in ("copies", "filtered", "secrets")},
            "excluded": backlog.excluded_counts(),
            "other_tools": {
                key: backlog.by_peers[key] for key in ("sessions", "messages", "tokens")
            },
            "over_limit": backlog.over_limit,
            "unread": len(backlog.problems),
        },
    }
