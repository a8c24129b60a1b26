"""One process sends at a time, and a suspended one keeps its turn."""

import filelock

from rig.sessions import PiSession
from rig.waiting import wait_until
from sessiontail.drivers.retain.sender import Sender
from sessiontail.flusher import flusher
from sessiontail.settings.profile import Invocation, load_profile


def test_the_service_says_why_it_waits_and_then_goes_on(machine, server, gateway, monkeypatch):
    monkeypatch.setattr(flusher, "_LONGEST_TURN", 0)
    session = PiSession(machine.home)
    session.append(session.turn())
    machine.json("backfill", "--yes", "--no-wait")
    sender = Sender(load_profile(Invocation(machine.env)))
    try:
        with filelock.FileLock(machine.state / "send.lock"):
            sender.start()
            wait_until(lambda: "suspended" in (sender.trouble or ""))
        wait_until(lambda: machine.json("status")["retained"] and not sender.trouble)
    finally:
        sender.stop()
