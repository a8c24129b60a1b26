"""The checks of the server and the service."""

import time
from collections.abc import Iterator

from sessiontail.drivers.doctor.finding import Finding, failure
from sessiontail.drivers.heartbeat import Heartbeat
from sessiontail.drivers.set_up import servers
from sessiontail.errors import SessiontailError
from sessiontail.harnesses.registry import BUILT_IN
from sessiontail.host import environment
from sessiontail.host import service as manager
from sessiontail.settings.profile import Invocation, Profile

_LATEST_SWEEP_SECONDS = 600
_INSTALL = "Run `sessiontail service install`."


def server(profile: Profile | None) -> Iterator[Finding]:
    if not profile:
        yield Finding("server", "skipped", "The settings have to be mended first.")
        return
    if not (named := servers.in_effect(profile)):
        detail = "None is named, so sessions go into the local archive only."
        fix = "Set hindsight.url in the settings, or have `sessiontail setup` find one."
        yield Finding("server", "warning", detail, fix)
        return
    try:
        yield Finding("server", "ok", servers.try_out(named))
    except SessiontailError as error:
        variable = profile.invocation.override("hindsight.url")
        origin = variable.origin if variable else "hindsight.url in the settings"
        yield failure("server", error, f"Start it, or correct {origin}. The queue waits for it.")


def service(invocation: Invocation, heartbeat: Heartbeat | None) -> Iterator[Finding]:
    if heartbeat:
        yield _health(heartbeat)
    try:
        status = manager.status(invocation.home, environment.capture(invocation, BUILT_IN))
    except SessiontailError as error:
        if not heartbeat:  # or else something other than the system's manager runs it
            cannot = failure("service", error, "Have a supervisor run `sessiontail watch`.")
            yield cannot._replace(result="warning", detail=f"Not running. {cannot.detail}")
        return
    if not heartbeat:
        yield _absence(status)
    if status.differing:
        detail = f"It differs from this shell in {', '.join(status.differing)}."
        yield Finding("service", "warning", detail, f"{_INSTALL} That copies these over.")
    if status.installed and status.survives_logout is False and invocation.env.get("SSH_CLIENT"):
        detail = "It will stop when you log out."
        yield Finding("service", "warning", detail, "Run `loginctl enable-linger`.")


def _health(heartbeat: Heartbeat) -> Finding:
    if heartbeat.paused:
        fix = "It goes on by itself once that is mended. `sessiontail status` shows the queue."
        return Finding("service", "failed", f"Running, but paused: {heartbeat.paused}", fix)
    if (age := time.time() - (heartbeat.last_sweep or time.time())) > _LATEST_SWEEP_SECONDS:
        detail = f"Running, but it last looked for sessions {age // 60:,.0f} minutes ago."
        return Finding("service", "failed", detail, f"{_INSTALL} That restarts it.")
    return Finding("service", "ok", f"Running (pid {heartbeat.pid}).")


def _absence(status: manager.Status) -> Finding:
    if status.running:
        detail = f"{status.manager} runs it (pid {status.pid}), but not on this shell's ledger."
        return Finding("service", "warning", detail, f"{_INSTALL} Or it is still starting.")
    if status.installed:
        detail = f"Installed, but {status.manager} says: {status.state}."
        return Finding("service", "failed", detail, f"`{status.logs}` says why. {_INSTALL}")
    return Finding("service", "warning", "Not installed, so new sessions wait.", _INSTALL)
