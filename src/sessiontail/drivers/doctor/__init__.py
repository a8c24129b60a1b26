"""Checks everything that retaining depends on, and changes nothing."""

from collections.abc import Iterator

from sessiontail.drivers.doctor import files, running, tools
from sessiontail.drivers.doctor.finding import Finding
from sessiontail.drivers.heartbeat import listen
from sessiontail.drivers.progress import Progress
from sessiontail.drivers.set_up.census import take_census
from sessiontail.errors import SettingsError
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Invocation, Profile, load_profile
from sessiontail.settings.schema import Settings


def examine(invocation: Invocation, progress: Progress) -> Iterator[Finding]:
    profile: Profile | None
    try:
        sources = Sources(profile := load_profile(invocation))
    except SettingsError as error:
        fix = "Mend this: until then, no command reads or sends anything."
        first = Finding("settings", "failed", str(error), fix)
        profile, sources = None, Sources(Profile(invocation, Settings()))
    else:
        first = files.settings(invocation)
    census, heartbeat = take_census(invocation, sources, progress), listen(invocation.state)
    yield first
    yield from files.folders(sources, profile, census)
    yield from tools.expiry(census, watched=bool(heartbeat and not heartbeat.paused))
    yield from files.ledger(invocation.state)
    yield from running.server(profile)
    yield from running.service(invocation, heartbeat)
    yield files.watches(sources.roots, heartbeat)
    yield from tools.peers(census)
