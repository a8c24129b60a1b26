"""Processes that outlive the one that started them."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rig.waiting import wait_until

STOP_SECONDS = 20

_children = []  # a Popen that is dropped while it runs warns


class ServerError(Exception):
    pass


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise ServerError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-3000:]}")


@dataclass(frozen=True)
class Process:
    """A pid and its start time, so that a recycled pid is never signalled."""

    pid: int
    born: str

    @classmethod
    def find(cls, pid):
        return cls(pid, _birth(pid))

    @classmethod
    def spawn(cls, command, log, **options):
        with log.open("ab") as out:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            child = subprocess.Popen(command, start_new_session=True, **streams, **options)
        _children.append(child)
        return cls.find(child.pid)

    def alive(self):
        return bool(self.born) and _birth(self.pid) == self.born

    def end(self, first_signal):
        for number in (first_signal, signal.SIGKILL):
            if self.alive():
                os.kill(self.pid, number)
                with suppress(TimeoutError):
                    wait_until(lambda: not self.alive(), STOP_SECONDS)


def _birth(pid):
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    # A killed process is a zombie at once, while its other threads still hold its sockets.
    return "" if (fields[0], fields[17]) == ("Z", "1") else fields[19]
