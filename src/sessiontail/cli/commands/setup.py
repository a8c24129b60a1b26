from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sessiontail.cli import options
from sessiontail.cli.output import complain, note, progress, say, table
from sessiontail.cli.wizard import offers
from sessiontail.cli.wizard.answers import Answers
from sessiontail.cli.wizard.settings import LAYOUTS, keeps_settings, write_settings
from sessiontail.drivers.doctor import tools
from sessiontail.drivers.set_up import servers
from sessiontail.drivers.set_up.census import Census, take_census
from sessiontail.errors import SessiontailError
from sessiontail.peers.settings import NAMES, read_peers
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Invocation, Profile, load_profile
from sessiontail.settings.schema import Settings


@click.command("setup")
@click.option("--url", metavar="URL", help="The server. No other is then looked for.")
@click.option(
    "--key-file",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="FILE",
    help="Read that server's key from FILE, or from stdin with -.",
)
@click.option("--no-server", is_flag=True, help="Use the local archive alone.")
@click.option(
    "--import",
    "import_from",
    type=click.Choice([*NAMES, "none"]),
    metavar="TOOL",
    help=f"Import the settings of {', '.join(NAMES)} or none.",
)
@click.option(
    "--layout",
    type=click.Choice([*LAYOUTS]),
    metavar="NAME",
    help="shared (one bank), per-project (a bank for each) or opt-in.",
)
@click.option(
    "--folder",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="PATH",
    help="Opt this folder in. Repeat it for more.",
)
@click.option("--overwrite/--no-overwrite", default=None, help="Replace existing settings.")
@click.option("--mission/--no-mission", default=None, help="Give a new bank a retain mission.")
@click.option("--service/--no-service", default=None, help="Install and start the service.")
@click.option("--backfill/--no-backfill", default=None, help="Archive and send past sessions.")
@options.max_tokens_option
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and agree as said above.")
@options.with_invocation
def command(invocation: Invocation, **flags: Any) -> None:
    """Find your sessions and a server, write the settings, and start retaining.

    Each question has a flag. --yes answers the rest: it imports from the first tool that is found,
    takes the first server, creates a new bank with a mission, starts the service, and sends all
    past sessions, which the server's LLM is paid for. It never replaces settings: only --overwrite
    does.

    With no terminal and no --yes, it only writes new settings and fills the local archive.

    \b
    Examples:
      sessiontail setup
      sessiontail setup --yes --url http://localhost:8888 --no-backfill
    """
    try:
        _set_up(invocation, Answers(**flags))
    except (click.Abort, KeyboardInterrupt):
        raise SessiontailError("\nStopped. Run this again: it keeps what is done.") from None


def _set_up(invocation: Invocation, answers: Answers) -> None:
    keeps = keeps_settings(invocation, answers)
    profile = load_profile(invocation) if keeps else Profile(invocation, Settings())
    census = take_census(invocation, Sources(profile), progress)
    peers = list(read_peers(census.places))
    _say_found(census)
    if not keeps:
        profile = load_profile(write_settings(invocation, answers, census.places, peers))
    elif server := servers.in_effect(profile):
        note(servers.try_out(server))
    rivals = filter(None, map(tools.rivalry, peers if profile.server else []))
    for finding in [*rivals, *tools.expiry(census, watched=False)]:
        say()
        note(f"{finding.detail} {finding.fix}", "Warning: ")
    done = [
        _attempt(offer, profile, answers)
        for offer in (offers.offer_mission, offers.offer_service, offers.offer_backfill)
    ]
    say("\nNext", bold=True)
    say('  sessiontail search "some words"    searches the local archive')
    if profile.server:
        say('  sessiontail recall "a question"    asks Hindsight')
    say("  sessiontail doctor                 checks that all is well")
    if not all(done):
        raise SessiontailError("\nA step above failed. Run this again: it keeps what is done.")


def _say_found(census: Census) -> None:
    if census.sessions:
        table(["Harness", "Sessions"], list(census.sessions.items()))
    else:
        say("No sessions are in the harnesses' own folders yet.")
    say()


def _attempt(offer: Callable[[Profile, Answers], None], profile: Profile, answers: Answers) -> bool:
    """A machine without a service manager can still have its backfill."""
    try:
        offer(profile, answers)
    except SessiontailError as error:
        complain(str(error))
        return False
    return True
