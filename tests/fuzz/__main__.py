"""Fuzzes each parser in turn. Exits 1 if anything is found."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.properties import Examiner
from fuzz.specimens import ADAPTERS, RECORDED, Specimen

ATHERIS = "atheris==3.0.0"
WORK = Path(__file__).parents[2] / ".fuzz"


def main():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("harnesses", nargs="*", help=f"of {', '.join(RECORDED)}; default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each (600)")
    parser.add_argument("--replay", type=Path, help="a finding, to see its traceback")
    options = parser.parse_args()
    if unknown := set(options.harnesses) - set(RECORDED):
        parser.error(f"no recordings of {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(prefix="sessiontail-fuzz-") as home:
        if options.replay:
            specimen = Specimen.parse(options.replay.read_bytes())
            return Examiner(ADAPTERS[Path(specimen.path).parts[0]], home).examine(specimen)
        found = [fuzz(name, options.seconds, home) for name in options.harnesses or RECORDED]
    return 1 if any(found) else 0


def fuzz(harness, seconds, home):
    """Inputs that reached new code are kept, so the next run goes on from them."""
    folder = WORK / harness
    shutil.rmtree(folder / "findings", ignore_errors=True)
    for name in ("inputs", "findings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    paths = os.pathsep.join(map(str, [Path(__file__).parents[1], _atheris()]))
    command = [sys.executable, "-m", "fuzz.worker", harness, folder, f"-max_total_time={seconds}"]
    before, log = os.times().children_user, folder / "log"
    with log.open("w") as output:
        env = {"HOME": home, "PYTHONPATH": paths, "LANG": "C.UTF-8"}
        subprocess.run(command, env=env, cwd=home, stdout=output, stderr=output)
    findings = sorted((folder / "findings").iterdir())
    if done := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace")):
        cpu = os.times().children_user - before
        print(
            f"{harness}: {int(done[1]):,} inputs, {done[2]} edges, {cpu:.0f} s of CPU", flush=True
        )
    else:
        findings.append(log)
    for finding in findings:
        print(f"  FOUND {finding}", flush=True)
    return findings


def _atheris():
    """It has wheels for few systems, so it stays out of the lock file."""
    target = WORK / f"{ATHERIS}-{sys.implementation.cache_tag}"
    if not target.exists():
        install = ["uv", "pip", "install", "--quiet", "--python", sys.executable]
        subprocess.run([*install, "--target", target, ATHERIS], check=True)
    return target


if __name__ == "__main__":
    sys.exit(main())
