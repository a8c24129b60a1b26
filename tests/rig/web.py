"""A small HTTP server on loopback, under the relay and the stub LLM."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.network import HOST


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: object = field(default_factory=dict)  # bytes as they are, anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)


class WebServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__((HOST, port), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"

    def respond(self, request):
        """A `Response`, or None to hang up."""
        raise NotImplementedError


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        try:
            body = self.rfile.read(length)
            request = Request(self.command, self.path, headers, body)
            if len(body) == length and (response := self.server.respond(request)):
                self._send(response)
        except ConnectionError:
            pass  # tests kill clients mid-request

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _send(self, response):
        body = response.body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        self.send_response(response.status)
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
