"""The checks of what other programs do with the same sessions."""

from collections.abc import Iterator

from sessiontail.drivers.doctor.finding import Finding, failure
from sessiontail.drivers.set_up.census import Census
from sessiontail.errors import SettingsError
from sessiontail.peers.settings import read_peers
from sessiontail.peers.settings.peer import Peer


def expiry(census: Census, *, watched: bool) -> Iterator[Finding]:
    for harness, (days, setting, file) in census.expiries.items():
        detail = f"{harness} deletes its sessions after {days:.3g} day{'' if days == 1 else 's'}."
        if watched:
            yield Finding("expiry", "ok", f"{detail} The service archives them first.")
        else:
            fix = f"The service or a backfill archives them first. Or raise {setting} in {file}."
            yield Finding("expiry", "warning", detail, fix)


def peers(census: Census) -> Iterator[Finding]:
    found = [finding for peer in read_peers(census.places) if (finding := rivalry(peer))]
    yield from found or [Finding("peers", "ok", "No other tool is set to retain these sessions.")]


def rivalry(peer: Peer | SettingsError) -> Finding | None:
    """Only a warning: a tool's file may outlive the tool."""
    if isinstance(peer, SettingsError):
        return failure("peers", peer, "Mend that tool's file.")._replace(result="warning")
    if not peer.retains:
        return None
    detail = (
        f"{peer.name} is set to retain the sessions of {', '.join(peer.retains)} too,"
        " so they would be stored and paid for twice."
    )
    fix = f"Set `{peer.off_switch}` in {peer.file}. Its recall stays on."
    return Finding("peers", "warning", detail, fix)
