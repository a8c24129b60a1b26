"""Imports run one way, and the stages that decide do no I/O."""

import ast
from pathlib import Path

import pytest

import sessiontail

SOURCE = Path(sessiontail.__file__).parent
STAGES = sorted(
    {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")}
)
SHARED = {"model", "errors", "timestamps", "logs", "regex"}
LAYERS = [
    {"settings"},
    {"watch", "tail", "harnesses", "differ", "policy", "hindsight", "ledger"},
    {"host"},
    {"peers"},
    {"pipeline"},
    {"flusher"},
    {"drivers"},
    {"cli"},
    {"__init__", "__main__"},
]
IO_LIBRARIES = {"sqlite3", "httpx", "socket", "subprocess", "watchdog", "filelock", "time"}


def imports_of(stage):
    files = [*SOURCE.glob(f"{stage}.py"), *SOURCE.glob(f"{stage}/**/*.py")]
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_imports_only_from_layers_below_it(stage):
    level = next((n for n, layer in enumerate(LAYERS) if stage in layer), 0)
    allowed = SHARED.union({stage}, *LAYERS[:level])
    assert {name[1] for name in imports_of(stage) if name[0] == "sessiontail"} <= allowed


@pytest.mark.parametrize("stage", ["harnesses", "differ", "policy"])
def test_a_stage_that_decides_has_no_clock_network_or_database(stage):
    assert not {name[0] for name in imports_of(stage)} & IO_LIBRARIES
