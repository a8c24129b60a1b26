"""Each failure is sorted by its remedy, and what the server said is fit for a log."""

import json
import time
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from rig.network import HOST, free_port
from rig.relay import Relay
from rig.sessions import PiSession
from rig.web import Response
from sessiontail.flusher.flusher import Flusher
from sessiontail.hindsight import errors
from sessiontail.hindsight.client import Client

LINE = '{"role":"user","content":"my plans"}'


@pytest.fixture
def gateway():
    with Relay() as relay:
        yield relay


@pytest.fixture
def client(gateway):
    with closing(Client(gateway.url, None, lambda text: text)) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "status", "body", "kind"),
    [
        ("GET", 404, {"detail": "Document not found"}, errors.AbsentError),
        ("GET", 404, {"detail": "Not Found"}, errors.UnavailableError),
        ("GET", 404, b"<html>", errors.UnavailableError),
        ("GET", 200, b"<html>", errors.UnavailableError),
        ("GET", 302, {}, errors.RefusedError),
        ("GET", 401, {"detail": "Invalid API key"}, errors.UnauthorizedError),
        ("GET", 500, {"detail": "connection refused"}, errors.UnavailableError),
        ("DELETE", 500, {"detail": "connection refused"}, errors.UnavailableError),
        ("POST", 500, {"detail": "index row size exceeds maximum"}, errors.RejectedError),
        ("POST", 500, b"Internal Server Error", errors.UnavailableError),
        ("POST", 402, {"detail": "no credit"}, errors.RefusedError),
        ("POST", 413, b"<html>", errors.RejectedError),
        ("POST", 422, {"detail": {"violations": []}}, errors.RejectedError),
        ("POST", 429, {"detail": "later"}, errors.UnavailableError),
    ],
)
def test_a_failure_is_sorted_by_its_remedy(client, gateway, method, status, body, kind):
    gateway.queue(method, Response(status, body))
    with pytest.raises(errors.ServerError) as caught:
        client.request(method, "/", object, json={"items": []} if method == "POST" else None)
    assert caught.type is kind


def test_a_payload_that_the_server_failed_to_delete_is_not_taken_for_gone(client, gateway):
    gateway.queue("DELETE", Response(500, {"detail": "oops"}))
    with pytest.raises(errors.UnavailableError):
        client.erase_operations("coding", ["id"])


@pytest.mark.parametrize(
    ("said", "quoted"),
    [
        ("LLM call failed\nTraceback", "LLM call failed"),
        (f"cannot store {LINE}", "cannot store"),
        (f"bad prompt {json.dumps(LINE)}", 'bad prompt "'),
        ("not a date [input_value='my plans']", "not a date ["),
        ("red\x1b[31m\rover", "red [31m over"),
    ],
)
def test_a_quote_holds_no_document_and_no_control_character(client, said, quoted):
    assert client.quote(said) == quoted


def test_a_backfill_waits_less_than_half_a_minute_for_a_silent_server(machine, monkeypatch):
    """The clock moves only by what each request is prepared to wait."""
    clock = SimpleNamespace(now=time.time())
    started = clock.now

    def wait(seconds):
        clock.now += seconds

    def silence(_, request):
        wait(request.extensions["timeout"]["read"])
        raise httpx.ReadTimeout("timed out")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", silence)
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", wait)
    monkeypatch.setattr(Flusher.__init__, "__defaults__", (time.time,))
    session = PiSession(machine.home)
    session.append(session.turn())
    machine.connect(f"http://{HOST}:{free_port()}", "coding")
    result = machine.run("backfill", "--yes")
    assert (result.code, "stays queued" in result.stderr) == (1, True)
    assert clock.now - started < 25
