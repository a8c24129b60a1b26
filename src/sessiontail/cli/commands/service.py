import os
from dataclasses import asdict

import click

from sessiontail.cli import options
from sessiontail.cli.output import say, say_json
from sessiontail.harnesses.registry import BUILT_IN
from sessiontail.host import environment, service
from sessiontail.settings import paths
from sessiontail.settings.profile import Invocation, Profile


@click.group("service")
def command() -> None:
    """Run `watch` in the background, under systemd or launchd.

    \b
    Example:
      sessiontail service install
    """


@command.command()
@options.with_profile
def install(profile: Profile) -> None:
    """Start the service now and at every login.

    It gets this shell's folders and settings. Run this again after an upgrade, or when a variable
    such as HINDSIGHT_API_URL has changed.
    """
    install_service(profile.invocation)
    say("\nOld sessions are archived, but not sent until you run `sessiontail backfill`.")


@command.command()
def uninstall() -> None:
    """Stop and remove the service. The settings and the archive stay."""
    if service.uninstall(paths.home(os.environ)):
        say("Removed the service. The settings and the archive stay.")
    else:
        say("The service is not installed.")


@command.command()
@options.json_option
@options.with_invocation
def status(invocation: Invocation, as_json: bool) -> None:
    """Show whether the service is running. Exit 1 if it is not."""
    found = service.status(invocation.home, environment.capture(invocation, BUILT_IN))
    if as_json:
        say_json(asdict(found))
    elif found.installed or found.running:
        _report(found)
    else:
        say("The service is not installed; `sessiontail service install` starts it.")
    if not found.running:
        click.get_current_context().exit(1)


def install_service(invocation: Invocation) -> None:
    variables = environment.capture(invocation, BUILT_IN)
    service.install(invocation.home, variables)
    _report(service.status(invocation.home, variables))


def _report(found: service.Status) -> None:
    if found.running:
        say(f"Service     running under {found.manager} (pid {found.pid})")
    else:
        say(f"Service     not running; {found.manager} says: {found.state}")
    say(f"Definition  {found.definition}")
    say(f"Logs        {found.logs}")
    if found.survives_logout is False:
        say("Logout      stops it, unless you run `loginctl enable-linger`")
    if found.differing:
        say(f"This shell  differs from the service in {', '.join(found.differing)}")
        say("            `sessiontail service install` gives the service this shell's values")
