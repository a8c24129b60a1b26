"""One server: its folder, and the ports and processes recorded there."""

import json
import os
import signal
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

import httpx

from rig.network import HOST, free_port
from rig.server import postgres
from rig.server.install import MODEL, NO_TELEMETRY, RELEASE
from rig.server.processes import Process, ServerError
from rig.waiting import wait_until

START_SECONDS = 300
FAIL_FAST = ["WORKER_TASK_RETRY_BACKOFF_SECONDS=3", "LLM_MAX_RETRIES=0"]


@dataclass(frozen=True)
class Settings:
    port: int = 0
    llm: str = "stub"
    api_key: str | None = None
    set: list[str] = field(default_factory=FAIL_FAST.copy)
    release: str = RELEASE


@dataclass
class Instance:
    folder: Path
    settings: Settings | None = None
    ports: dict[str, int] = field(default_factory=dict)
    processes: dict[str, Process] = field(default_factory=dict)

    @classmethod
    def load(cls, folder):
        try:
            saved = json.loads((folder / "state.json").read_text())
        except FileNotFoundError:
            return cls(folder)
        processes = {name: Process(**each) for name, each in saved["processes"].items()}
        return cls(folder, Settings(**saved["settings"]), saved["ports"], processes)

    def running(self, name):
        return name in self.processes and self.processes[name].alive()

    def url(self, name):
        return f"http://{HOST}:{self.ports[name]}"

    def database_url(self):
        return postgres.url(self.ports["postgres"])

    def start(self, settings, installation):
        """Start whichever parts are not running, each on the port that it had before."""
        if self.running("api") and settings != self.settings:
            raise ServerError(f"{self.folder} is running with other settings; stop it first")
        self.settings = settings
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            if not self.running("postgres"):
                home, port = self.folder / "postgres", self._port("postgres")
                self.processes["postgres"] = postgres.start(home, port, installation.venv)
                self._save()
            if settings.llm == "stub" and not self.running("llm"):
                self._start_llm()
            if not self.running("api"):
                self._start_api(installation)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.end("api", signal.SIGTERM)
        self.end("llm", signal.SIGTERM)
        self.end("postgres", signal.SIGINT)  # a clean shutdown that waits for no client

    def end(self, name, first_signal):
        if process := self.processes.pop(name, None):
            process.end(first_signal)
            self._save()

    def _start_llm(self):
        command = [sys.executable, "-m", "rig.server.stub", str(self._port("llm"))]
        self._launch("llm", command, "/stats", {"PYTHONPATH": str(Path(__file__).parents[2])})

    def _start_api(self, installation):
        venv, port = installation.venv, self._port("api", self.settings.port)
        env = {f"HINDSIGHT_API_{name}": value for name, value in self._config(installation).items()}
        env |= NO_TELEMETRY | {"HF_HUB_OFFLINE": "1", "HOME": str(self.folder), "PATH": os.defpath}
        # Older releases download a tiktoken vocabulary unless they are shown litellm's copy.
        for tokenizers in venv.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"):
            env["TIKTOKEN_CACHE_DIR"] = str(tokenizers)
        (self.folder / ".env").touch()  # Hindsight loads the nearest one
        command = [venv / "bin/hindsight-api", "--host", HOST, "--port", str(port)]
        self._launch("api", command, "/health", env)

    def _config(self, installation):
        config = {
            "DATABASE_URL": self.database_url(),
            "EMBEDDINGS_PROVIDER": "onnx",
            "EMBEDDINGS_ONNX_MODEL_ID": MODEL,
            "EMBEDDINGS_ONNX_MODEL_PATH": str(installation.model / "onnx/model.onnx"),
            "EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH": str(installation.model),
            "EMBEDDINGS_ONNX_QUERY_PREFIX": "",
            "EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
            "RERANKER_PROVIDER": "rrf",
            "LLM_PROVIDER": "none",
            "WORKER_ID": "test",  # a restarted worker takes back only the tasks with its own id
        }
        if self.settings.llm == "stub":
            config["LLM_PROVIDER"] = "openai"
            config["LLM_BASE_URL"] = self.url("llm") + "/v1"
            config["LLM_MODEL"] = config["LLM_API_KEY"] = "stub"
        if self.settings.api_key:
            extension = "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension"
            config |= {"TENANT_EXTENSION": extension, "TENANT_API_KEY": self.settings.api_key}
        return config | dict(pair.split("=", 1) for pair in self.settings.set)

    def _port(self, name, wanted=0):
        self.ports[name] = free_port(wanted or self.ports.get(name, 0))
        return self.ports[name]

    def _launch(self, name, command, health_route, env):
        log = self.folder / f"{name}.log"
        process = self.processes[name] = Process.spawn(command, log, env=env, cwd=self.folder)
        self._save()

        def healthy():
            if not process.alive():
                raise ServerError(f"{name} did not start; {log} ends:\n{log.read_text()[-3000:]}")
            try:
                return http.get(health_route).is_success
            except httpx.TransportError:
                return False

        with httpx.Client(base_url=self.url(name), trust_env=False) as http:
            wait_until(healthy, START_SECONDS)

    def _save(self):
        draft = self.folder / "state.tmp"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self), default=str))
        draft.replace(self.folder / "state.json")
