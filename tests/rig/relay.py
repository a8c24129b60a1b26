"""A relay in front of Hindsight that records requests and misbehaves on cue.

    relay.queue(RETAIN, ANSWER_LOST, Response(402, {"detail": "no credit"}))

A fault is a `Response`, given in the server's place, or a function. The function gets a callable
that forwards the request and returns the server's response; it returns a response, or None to
hang up.
"""

import re
import threading
from collections import defaultdict, deque

import httpx

from rig.waiting import PATIENCE
from rig.web import Response, WebServer

RETAIN = r"POST .*/memories$"
OPERATION = r"GET .*/operations/"
DOCUMENT = r"GET .*/documents/"

BUSY = Response(503, {"detail": "try later"})
THROTTLED = Response(429, {"detail": "try later"}, {"Retry-After": "1"})
BAD_GATEWAY = Response(502, b"<html>Bad Gateway</html>", {"Content-Type": "text/html"})


def after_forwarding(response):
    """The server does the work, but the client gets `response`."""

    def fault(forward):
        forward()
        return response

    return fault


ANSWER_LOST = after_forwarding(None)
REQUEST_LOST = None


class Relay(WebServer):
    """With no upstream it has only its queued answers, and hangs up on everything else."""

    def __init__(self, upstream=None):
        super().__init__()
        self.upstream = upstream
        self.down = False
        self.requests = []  # all that arrived
        self.items = []  # the retain items that reached the server
        self._faults = defaultdict(deque)
        self._lock = threading.Lock()
        self._http = httpx.Client(timeout=PATIENCE, trust_env=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._http.close()

    def queue(self, route, *faults):
        """The next requests whose "METHOD /path" matches the pattern `route` meet one each."""
        with self._lock:
            self._faults[route].extend(faults)

    def clear(self):
        with self._lock:
            self._faults.clear()

    def respond(self, request):
        self.requests.append(request)
        if self.down:
            return None
        fault = self._next_fault(request)
        return fault(lambda: self._forward(request)) if callable(fault) else fault

    def _next_fault(self, request):
        with self._lock:
            for route, faults in self._faults.items():
                if faults and _matches(route, request):
                    return faults.popleft()
        return lambda forward: forward()

    def _forward(self, request):
        if not self.upstream:
            return None
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        url = self.upstream + request.path
        try:
            answer = self._http.request(request.method, url, headers=headers, content=request.body)
        except httpx.TransportError:
            return None
        if _matches(RETAIN, request):
            self.items += request.json()["items"]
        return Response(answer.status_code, answer.content)


def _matches(route, request):
    return re.match(route, f"{request.method} {request.path}")
