"""One test's view of a real Hindsight server. It shares no code with the product's client."""

import signal
import uuid
from urllib.parse import quote

import httpx
import pytest

from rig import network
from rig.waiting import PATIENCE, wait_until


class Hindsight:
    def __init__(self, instance, installation):
        self._instance, self._installation = instance, installation
        for port in instance.ports.values():
            network.own((network.HOST, port))
        self.url = instance.url("api")
        self.bank = self.new_bank()
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)
        self._faulty = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._faulty:
            self.faults()
        if self._installation and not self._instance.running("api"):
            self.restart()
        self.http.close()

    @staticmethod
    def new_bank():
        return f"test-{uuid.uuid4().hex[:12]}"

    def get(self, route, bank=None):
        """What a route of a bank answers, or {} if there is no such thing."""
        response = self.http.get(f"/v1/default/banks/{bank or self.bank}/{route}")
        return {} if response.status_code == 404 else response.raise_for_status().json()

    def documents(self, bank=None):
        """The bank's documents by id (see `original_text`, `tags`), once it has no retain to do."""
        wait_until(lambda: not self._retaining(bank))
        ids = [each["id"] for each in self.get("documents?limit=1000", bank).get("items", [])]
        return {id: self.get(f"documents/{quote(id, safe='')}", bank) for id in ids}

    def stats(self):
        """The stub LLM's counters since it started, for all banks."""
        return self._stub("GET", "/stats")

    def prompts(self):
        return self._stub("GET", "/prompts")

    def faults(self, **faults):
        """Set the stub LLM's `delay`, `fail_on` and `status`, until the test ends."""
        self._faulty = bool(faults)
        self._stub("POST", "/faults", json=faults)

    def kill(self):
        """Kill the API. Its database and the stub LLM live on."""
        if not self._installation:
            pytest.skip("kills the server, which SESSIONTAIL_TEST_SERVER only lends")
        self._instance.end("api", signal.SIGKILL)

    def restart(self):
        """Bring the API back at the same URL, killing it first if it runs."""
        self.kill()
        self._instance.start(self._instance.settings, self._installation)

    def _retaining(self, bank):
        return any(
            each["status"] in ("pending", "processing") and "retain" in each["task_type"]
            for each in self.get("operations?limit=100", bank).get("operations", [])
        )

    def _stub(self, method, route, **options):
        url = self._instance.url("llm") + route
        return self.http.request(method, url, **options).raise_for_status().json()
