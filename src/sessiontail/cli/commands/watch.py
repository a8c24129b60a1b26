from pathlib import Path

import click

from sessiontail.cli import options
from sessiontail.drivers.retain.watch import serve
from sessiontail.settings.profile import Profile


@click.command("watch")
@options.path_arguments
@options.with_profile
def command(profile: Profile, paths: tuple[Path, ...], format: str | None) -> None:
    """Retain sessions as they are written, until stopped.

    Old history goes into the archive, but only `backfill` sends it. A session that gains a message
    is sent whole once it falls quiet. `sessiontail service install` keeps this running.

    \b
    Example:
      HINDSIGHT_API_URL=http://localhost:8888 sessiontail watch
    """
    serve(profile, paths, format)
