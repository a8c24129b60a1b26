"""Fuzzes one parser under atheris: python -m fuzz.worker HARNESS FOLDER [libFuzzer's flags]."""

import ast
import os
import random
import sys
import traceback
from pathlib import Path

import atheris
import structlog

with atheris.instrument_imports(include=["sessiontail"]):
    import sessiontail
    from fuzz.properties import Examiner
    from fuzz.specimens import ADAPTERS, Specimen, seeds
from fuzz.mutations import Mutator

LARGEST_INPUT = 200_000


def main(harness, folder, *flags):
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    inputs, findings = Path(folder, "inputs"), Path(folder, "findings")
    for number, seed in enumerate(recorded := seeds(harness)):
        (inputs / f"seed-{number}").write_bytes(bytes(seed))
    # `atheris.Mutate` is a placeholder until fuzzing starts, so it is looked up late.
    mutator = Mutator(recorded, _words_in_source(), lambda *args: atheris.Mutate(*args))
    examiner = Examiner(ADAPTERS[harness], Path.home())

    def mutate(data, most, seed):
        rng = random.Random(seed)
        specimen = Specimen.parse(data) if b"\n" in data else rng.choice(recorded)
        return bytes(mutator.mutate(specimen, rng))[:most]

    def examine(data):
        """Keeps the shortest input for each place that fails, and goes on."""
        try:
            examiner.examine(Specimen.parse(data))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            file = findings / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not file.exists() or len(data) < file.stat().st_size:
                file.write_bytes(data)

    limits = [f"-max_len={LARGEST_INPUT}", "-timeout=60", f"-artifact_prefix={findings}{os.sep}"]
    atheris.Setup([sys.argv[0], str(inputs), *limits, *flags], examine, custom_mutator=mutate)
    atheris.Fuzz()


def _words_in_source():
    """Compiled decoders give no coverage, so the fuzzer is told their fields and constants."""
    package = Path(sessiontail.__file__).parent
    for file in [*package.glob("harnesses/**/*.py"), package / "policy/injected.py"]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value[:60]
            elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                first, *rest = node.target.id.split("_")
                yield from (node.target.id, first + "".join(map(str.title, rest)))


if __name__ == "__main__":
    main(*sys.argv[1:])
