"""Fetches Hindsight and an embedding model, about 1.3 GB, into a cache that runs share."""

import fcntl
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rig.server.processes import run

RELEASE = "1.2.0"
PINS = ["openai<3"]  # openai 3 rejects the httpx.Timeout that Hindsight 1.2.0 hands it
MODEL = "Xenova/all-MiniLM-L6-v2"
NO_TELEMETRY = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ORT_DISABLE_TELEMETRY": "1",
}
DOWNLOAD = """
import sys, huggingface_hub
patterns = ["onnx/model.onnx", "*.json", "*.txt"]
huggingface_hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=patterns)
"""


@dataclass(frozen=True)
class Installation:
    venv: Path
    model: Path


def install(release=RELEASE):
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hindsight-server"
    cache = Path(os.environ.get("HINDSIGHT_SERVER_CACHE") or default).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    venv, model = cache / f"venv-{release}", cache / "model"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / ".ready").exists():
            print(f"Installing Hindsight {release} into {venv}", file=sys.stderr)
            _make_venv(venv, [f"hindsight-api-slim[embedded-db,local-onnx]=={release}", *PINS])
            (venv / ".ready").touch()
        if not (model / ".ready").exists():
            print(f"Downloading {MODEL}", file=sys.stderr)
            env = os.environ | NO_TELEMETRY | {"HF_HOME": str(cache / "hub")}
            run(venv / "bin/python", "-c", DOWNLOAD, MODEL, model, env=env)
            (model / ".ready").touch()
    return Installation(venv, model)


def _make_venv(venv, packages):
    shutil.rmtree(venv, ignore_errors=True)
    python = venv / "bin/python"
    if uv := shutil.which("uv"):
        run(uv, "venv", "--no-project", "--python", sys.executable, venv, cwd=venv.parent)
        run(uv, "pip", "install", "--python", python, *packages, cwd=venv.parent)
    else:
        run(sys.executable, "-m", "venv", venv)
        run(python, "-m", "pip", "install", *packages)
