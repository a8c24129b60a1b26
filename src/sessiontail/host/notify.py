"""Readiness and watchdog datagrams for systemd."""

import socket
import time
from collections.abc import Mapping
from contextlib import suppress

_PING_SECONDS = 30


class Notifier:
    def __init__(self, env: Mapping[str, str]) -> None:
        address = env.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        limit = env.get("WATCHDOG_USEC", "")
        self._interval = min(int(limit) / 3e6, _PING_SECONDS) if limit.isdecimal() else None
        self._next_ping = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(message.encode(errors="replace"), self._address)

    def ping(self) -> None:
        """Call it from the main loop: a timer would vouch for a loop that hangs."""
        if self._interval and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._interval
            self.send("WATCHDOG=1")
