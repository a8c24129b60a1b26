from pathlib import Path

import click

from sessiontail.cli import options, reports
from sessiontail.cli.handles import handles
from sessiontail.cli.output import complain, progress, prose, say, say_json, table
from sessiontail.drivers.retain.backlog import Backlog, Entry, Scope, gather, item_of
from sessiontail.drivers.selection import Selection
from sessiontail.ledger import Ledger, scratch_ledger
from sessiontail.pipeline.sources import Sources
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile


@click.command("preview")
@options.path_arguments
@options.with_selection
@options.max_tokens_option
@options.json_option
@options.with_profile
def command(
    profile: Profile,
    paths: tuple[Path, ...],
    format: str | None,
    selection: Selection,
    max_tokens: int | None,
    as_json: bool,
) -> None:
    """Show what a backfill would retain now, and what it would leave out.

    Nothing is written and nothing is sent. Given one session, it shows the lines themselves.

    \b
    Example:
      sessiontail preview --project shop --since 30d
    """
    preview(profile, Scope(Sources(profile, paths, format), selection, max_tokens), as_json)


def preview(profile: Profile, scope: Scope, as_json: bool) -> None:
    with scratch_ledger(profile.state) as ledger:
        backlog = gather(ledger, profile, scope, progress)
        if not backlog.files and not backlog.entries:
            reports.say_where_it_looked(scope.sources)
        elif as_json:
            for entry in backlog.entries:
                say_json({"bank": entry.route.bank, **item_of(entry, ledger, profile)})
        else:
            _say_backlog(backlog, ledger, profile, scope)
    if profile.settings.formats:
        from sessiontail.drivers.retain.format_check import check_formats  # slow to import

        for key, detail in check_formats(profile, scope.sources):
            complain(f"{key} {detail}.")
    reports.require_named_files_read(backlog, scope.sources)


def _say_backlog(backlog: Backlog, ledger: Ledger, profile: Profile, scope: Scope) -> None:
    entries = backlog.entries
    if (
        len(scope.selection.sessions) == 1
        or len(entries) == 1
        or backlog.files == 1 == len(scope.sources.named)
    ):
        for entry in entries:
            _say_lines(entry, ledger, Router(profile, ledger.documents.find))
    if entries:
        _say_table(entries, handles(ledger.documents.ids()))
    say(f"\n{reports.size_of(backlog)}" if entries else "Nothing new to retain.")
    reports.say_left_out(backlog)
    if not profile.server:
        prose(f"\nNo server is named, so a backfill fills the local archive.\n{reports.NO_SERVER}.")


def _say_table(entries: list[Entry], names: dict[str, str]) -> None:
    rows = [
        (names[e.document.id], e.document.project or "", e.title, e.route.bank, e.new, e.tokens)
        for e in entries
    ]
    table(["SESSION", "PROJECT", "TITLE", "BANK", "NEW", "TOKENS"], rows, uncut=[0])


def _say_lines(entry: Entry, ledger: Ledger, router: Router) -> None:
    say(entry.document.id, bold=True)
    for index, line in router.permitted(ledger.lines.of(entry.document.number)).items():
        if index >= entry.known:
            prose(line.content, f"{line.role:>9}  ")
    say()
