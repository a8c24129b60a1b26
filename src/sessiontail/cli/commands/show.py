import re
from collections.abc import Iterator
from typing import Any

import click

from sessiontail import timestamps
from sessiontail.cli import completion, options, reports
from sessiontail.cli.handles import session_option
from sessiontail.cli.output import prose, say, say_json
from sessiontail.drivers.look.sessions import Describer
from sessiontail.drivers.look.show import markdown
from sessiontail.drivers.selection import find_session
from sessiontail.drivers.standing import standings
from sessiontail.errors import SessiontailError
from sessiontail.ledger import open_ledger
from sessiontail.settings.profile import Profile

_FENCE = re.compile(" *(`{3,}|~{3,})")


@click.command("show")
@click.argument("id", shell_complete=completion.sessions)
@options.json_option
@options.with_profile
def command(profile: Profile, id: str, as_json: bool) -> None:
    """Print a session from the archive as Markdown, even if its harness has deleted it.

    Any unique part of the id will do. A fork shows what it added to its parent.

    \b
    Example:
      sessiontail show 7a1c83f6 | less
    """
    with open_ledger(profile.state, create=False) as ledger:
        document, describer = find_session(ledger, id), Describer(ledger, profile)
        standing = next(standings(ledger, profile, [document]), None)
        if standing and standing.route.forgotten:
            raise SessiontailError(
                f"{document.id} is forgotten. This brings it back:\n"
                f"  sessiontail restore {session_option(document.id)}"
            )
        if not standing or not document.line_count:
            why = standing.reason if standing else "it has no messages of its own"
            step = "run `sessiontail backfill`"
            raise SessiontailError(f"{document.id} is not in the archive: {why or step}.")
        session = describer.describe(standing) | {"resume": describer.resume(document)}
        lines = ledger.lines.of(document.number)
    if as_json:
        said = [{"role": e.role, "content": e.content, "timestamp": e.timestamp} for e in lines]
        say_json(session | {"lines": said})
        return
    say(f"# {session['title'] or _one_line(document.id)}\n", bold=True)
    for label, value in _facts(session):
        if value:
            say(f"- {label}: {_one_line(value)}")
    for block in markdown(lines):
        say()
        _say_block(block)


def _say_block(block: str) -> None:
    """Wrapped in a terminal, but for code and tables."""
    fence = ""
    for line in block.split("\n"):
        (say if fence or line.startswith("|") else prose)(line)
        if found := _FENCE.match(line):
            if not fence:
                fence = found[1]
            elif found[1].startswith(fence):
                fence = ""


def _facts(session: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    yield "Session", session["document_id"]
    yield f"{str(session['relation']).capitalize()} of", session["parent"]
    yield "Agent", session["agent"]
    yield "Folder", session["cwd"]
    yield "Started", timestamps.local(session["started_at"])
    reason = f" ({session['reason']})" if session["reason"] else ""
    yield "State", reports.state_in_words(session["state"]) + reason
    yield "Resume", session["resume"]


def _one_line(text: str) -> str:
    """A folder's name may hold a line break, and pose as the next fact."""
    return text.replace("\n", "\\n")
