"""Confines this process to the loopback ports and unix sockets that are the test run's own.

An address is our own once this process has bound it, or has passed it to `own`.
"""

import os
import socket
from contextlib import contextmanager

import pytest

HOST = "127.0.0.1"
LOOPBACK = (HOST, "::1", "localhost")

owned = set()


def own(address):
    """Allow a loopback `(host, port)`, or a unix socket's path."""
    owned.add(_key(address))


def free_port(wanted=0):
    """A port of our own on which nothing listens."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((HOST, wanted))
        own(probe.getsockname())
        return probe.getsockname()[1]


@contextmanager
def guard():
    """Fails any other connection. Yields a list of them, since a thread's failure goes unseen."""
    refused = []
    bind, getaddrinfo = socket.socket.bind, socket.getaddrinfo

    def refuse(address):
        refused.append(address)
        pytest.fail(f"{address} is not this test run's own; see rig/network.py")

    def checked(method):
        def call(sock, *args):
            if _key(args[-1]) not in owned - {None}:
                refuse(args[-1])
            return method(sock, *args)

        return call

    def bind_and_own(sock, address):
        bind(sock, address)
        own(sock.getsockname())

    def look_up(host, *args, **options):
        if host not in LOOPBACK:
            refuse(host)
        return getaddrinfo(host, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("connect", "connect_ex", "sendto"):
            patch.setattr(socket.socket, name, checked(getattr(socket.socket, name)))
        patch.setattr(socket.socket, "bind", bind_and_own)
        patch.setattr(socket, "getaddrinfo", look_up)
        yield refused


def _key(address):
    if isinstance(address, tuple):
        return address[1] if address[0] in LOOPBACK else None
    return os.fsencode(address)
