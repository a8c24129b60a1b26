import click

from sessiontail.cli import completion, options, queued
from sessiontail.cli.handles import session_option
from sessiontail.cli.output import progress, say, say_json
from sessiontail.drivers.correct.mark import Marked, Marks, mark
from sessiontail.settings.profile import Profile
from sessiontail.settings.repository import is_own_tag

_LONGEST_TAG = 200
_LONGEST_CONTEXT = 2000


def _tags(_: click.Context, __: click.Parameter, tags: tuple[str, ...]) -> tuple[str, ...]:
    for tag in tags:
        if not tag.strip() or not tag.isprintable() or len(tag) > _LONGEST_TAG:
            raise click.BadParameter(f"give 1 to {_LONGEST_TAG} printable characters")
        if is_own_tag(tag):
            raise click.BadParameter(f"sessiontail sets {tag.partition(':')[0]}: itself")
    return tags


def _context(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text and len(text) > _LONGEST_CONTEXT:
        raise click.BadParameter(f"give at most {_LONGEST_CONTEXT:,} characters")
    return text and text.strip().encode(errors="replace").decode()


@click.command("mark")
@click.option(
    "--session",
    required=True,
    metavar="ID",
    shell_complete=completion.sessions,
    help="A unique part of the id will do.",
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", callback=_tags, help="Add a tag.")
@click.option(
    "--context", metavar="TEXT", callback=_context, help="Tell the server what the session is."
)
@click.option("--retain/--no-retain", default=None, help="Retain it or not, whatever rules say.")
@click.option("--clear", is_flag=True, help="Take away its earlier marks.")
@options.json_option
@options.with_profile
def command(
    profile: Profile,
    session: str,
    tags: tuple[str, ...],
    context: str | None,
    retain: bool | None,
    clear: bool,
    as_json: bool,
) -> None:
    """Give a session and its subagents tags or context, or keep them out.

    If the server has the session already, it gets the new tags and context and extracts nothing.

    \b
    Example:
      sessiontail mark --session 1c83f6 --tag topic:novel --context "Fiction"
    """
    marks = Marks(tags, context, retain, clear)
    if marks == Marks():
        raise click.UsageError("Give --tag, --context, --retain, --no-retain or --clear.")
    with queued.stoppable():
        marked = mark(profile, session, marks, progress)
    if as_json:
        say_json(
            {
                "document_id": marked.document.id,
                "tags": marked.choice.tags,
                "context": marked.choice.context,
                "retain": marked.choice.retain,
                "held": marked.held,
                "sent": marked.was_sent,
                "queued": bool(marked.waiting),
            }
        )
    else:
        say(f"Marked {marked.document.id}.")
        _say_effect(marked, marks, profile.settings.hindsight.appends)
    queued.require_done(marked.waiting, "The update", profile.server)


def _say_effect(marked: Marked, marks: Marks, appends: bool) -> None:
    session = session_option(marked.document.id)
    if marked.held:
        say(f"It is held back: {marked.held}.")
        if marked.was_sent:
            say(f"What was sent stays until `sessiontail forget {session}`.")
        return
    if marked.was_sent and not marked.waiting and (marks.tags or marks.context or marks.clear):
        waits = appends and (marks.context is not None or marks.clear)
        say(
            "The server gets the context with the next message."
            if waits
            else "The server's copy is updated."
        )
        if marks.context:
            say(f"To have its facts read in that context, run `sessiontail resend {session}`.")
    if marked.document.held_count:
        say(f"To retain what was held back, run `sessiontail backfill {session}`.")
