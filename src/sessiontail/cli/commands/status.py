from datetime import UTC, datetime
from typing import Any

import click

from sessiontail.cli import options, reports
from sessiontail.cli.output import count, say, say_json
from sessiontail.drivers.look.status import status
from sessiontail.ledger import open_ledger
from sessiontail.settings.profile import Profile


@click.command("status")
@options.json_option
@options.with_profile
def command(profile: Profile, as_json: bool) -> None:
    """Show whether it is working: the service, the archive, the queue and what was not read.

    \b
    Example:
      sessiontail status
    """
    with open_ledger(profile.state, create=False) as ledger:
        report = status(ledger, profile)
    if as_json:
        say_json(report)
        return
    _say_overview(report)
    reports.say_problems(report["problems"])


def _say_overview(report: dict[str, Any]) -> None:
    service, sessions = report["service"], report["sessions"]
    if service["running"]:
        mode = "" if service["file_events"] else ", polling without file events"
        _row(
            "Service",
            f"running (pid {service['pid']}), last sweep {_ago(service['last_sweep'])}{mode}",
        )
    else:
        _row("Service", "not running; `sessiontail service install` starts it")
    if service["paused"]:
        _row("Paused", service["paused"])
    _row(
        "Archive",
        f"{count(sum(sessions.values()), 'session')}, {count(report['messages'], 'message')}",
    )
    if sessions:
        _row("", ", ".join(f"{harness} {number:,}" for harness, number in sessions.items()))
    else:
        _row("", "`sessiontail backfill` fills it")
    if report["held"]:
        _row("Held back", f"{count(report['held'], 'session')}; `sessiontail preview` says why")
    if report["server"]:
        _say_server(report)
    else:
        _row("Server", "none; set HINDSIGHT_API_URL, or hindsight.url in the settings")


def _say_server(report: dict[str, Any]) -> None:
    _row("Server", report["server"])
    _row(
        "Retained",
        f"{count(report['retained'], 'session')}, last delivery {_ago(report['last_delivery'])}",
    )
    parked = report["parked"]
    _row(
        "Queue",
        f"{report['queued']:,} queued, {report['in_flight']:,} in flight, {len(parked):,} parked",
    )
    for each in parked:
        _row("", f"{each['document_id']}: {each['reason']}")
    if report["queued"]:
        _row("", "the service waits for a session to fall quiet; `backfill` does not")
    if report["deletions"]:
        _row("To delete", f"{count(report['deletions'], 'session')} still on the server")
    if report["awaiting_backfill"]:
        _row(
            "Not sent",
            f"{count(report['awaiting_backfill'], 'old session')}; run `sessiontail backfill`",
        )
    _row("Today", f"{count(report['tokens_today'], 'token')} sent")
    if report["daily_limit_reached"]:
        _row(
            "",
            f"flush.maxTokensPerDay ({report['daily_limit']:,}) is reached; the rest stays queued",
        )


def _row(label: str, text: str) -> None:
    say(f"{label:12}{text}")


def _ago(timestamp: str | None) -> str:
    if not timestamp:
        return "never"
    seconds = int((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds())
    for length, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{count(seconds // length, unit)} ago"
    return f"{count(max(seconds, 0), 'second')} ago"
