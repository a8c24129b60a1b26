from contextlib import closing
from itertools import islice
from typing import Any

import click

from sessiontail import timestamps
from sessiontail.cli import options, reports
from sessiontail.cli.handles import handles
from sessiontail.cli.output import complain, headline, paragraph, say, say_each
from sessiontail.drivers.look.search import search
from sessiontail.drivers.selection import Selection
from sessiontail.ledger import open_ledger
from sessiontail.settings.profile import Profile


@click.command("search", cls=options.QueryCommand)
@options.query_argument
@options.with_selection
@click.option(
    "--limit", type=click.IntRange(1), default=10, metavar="N", help="Show N sessions, not 10."
)
@options.json_option
@options.with_profile
def command(profile: Profile, query: str, selection: Selection, limit: int, as_json: bool) -> None:
    """Search the local archive for messages that hold every term of QUERY.

    A word finds its other forms too. A term with punctuation (c++, foo-bar) or in double quotes is
    found as typed, but for case. Put -- before a query that starts with two dashes.

    \b
    Example:
      sessiontail search invoice rounding --project shop
    """
    with open_ledger(profile.state, create=False) as ledger:
        with closing(search(ledger, profile, query, selection)) as found:
            results = list(islice(found, limit + 1))
        names = handles(ledger.documents.ids())
    say_each(results[:limit], as_json, lambda each: _say_result(each, names[each["document_id"]]))
    if not results:
        complain(f"No message has all of: {query}" if names else reports.EMPTY_ARCHIVE)
    elif len(results) > limit and not as_json:
        complain("\nMore sessions match. Raise --limit, or add a word or a selector.")


def _say_result(result: dict[str, Any], name: str) -> None:
    headline(f"{name}  {result['title']}", bold=True)
    facts = [
        timestamps.local(result["timestamp"]),
        result["harness"] + (" subagent" if result["relation"] == "subagent" else ""),
        result["project"],
        f"{result['matches']:,} matches" if result["matches"] > 1 else None,
    ]
    headline("  " + ", ".join(filter(None, facts)))
    label = f"{result['role']}: "
    marks = [(start + len(label), end + len(label)) for start, end in result["highlights"]]
    paragraph(label + result["snippet"], indent=2, marks=marks)
    if result["resume"]:
        say(f"  {result['resume']}")  # never wrapped: it has to survive a paste
