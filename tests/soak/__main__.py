"""Soaks each way of updating, at once. Exits 1 if anything is lost, doubled or stuck."""

import argparse
import random
import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial

from rig.hindsight import Hindsight
from rig.throwaway import throwaway_machine, throwaway_server
from soak.audit import audit
from soak.user import User

_LONGEST_DRAIN = 900  # seconds; a document that failed five times in a row waits up to 512
_FAULT_EVERY = 40
_MOST_LISTED = 20


def parse_args():
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=int, default=600, help="for which sessions grow (600)")
    add("--sessions", type=int, default=50, help="in each bank (50)")
    add("--kills", type=int, default=100, help="of each service (100)")
    add("--server-kills", type=int, default=3, help="(3)")
    add("--seed", type=int, default=1, help="for the timetable; the races differ anyway (1)")
    return parser.parse_args()


def main():
    options = parse_args()
    with ExitStack() as stack:
        # Without consolidation the server takes more deliveries, so more of them meet a fault.
        hindsight = Hindsight(*stack.enter_context(throwaway_server("ENABLE_OBSERVATIONS=false")))
        stack.callback(hindsight.http.close)
        users = [
            User(stack.enter_context(throwaway_machine()), update, hindsight, options)
            for update in ("replace", "append")
        ]
        print(f"Soaking for {options.seconds} s.", flush=True)
        own = [timetable for user in users for timetable in (user.writing(), user.killing())]
        play([*own, server_kills(hindsight, options), llm_faults(hindsight, options)])
        hindsight.faults()
        drained = drain(users)
        print(
            f"{options.server_kills} kills of the server; {hindsight.stats()['calls']:,} LLM calls"
        )
        return max([report(user, hindsight, drained.get(user)) for user in users])


def server_kills(hindsight, options):
    rng, gap = random.Random(options.seed), options.seconds / (options.server_kills + 1)
    moments = [gap * (n + rng.uniform(0.7, 1.3)) for n in range(options.server_kills)]
    return [(moment, hindsight.restart) for moment in moments]


def llm_faults(hindsight, options):
    """All calls fail, or the chunks with some messages do, or all are slow."""
    rng = random.Random(options.seed)
    for start in range(_FAULT_EVERY // 2, options.seconds, _FAULT_EVERY):
        failing = {"fail_on": rng.choice(["", "0 ", "m1"]), "status": rng.choice([401, 429, 500])}
        yield start, partial(hindsight.faults, **rng.choice([failing, failing, {"delay": 2}]))
        yield min(start + rng.uniform(3, 18), options.seconds), hindsight.faults


def play(timetables):
    """Each in a thread of its own, so that a restart holds up nothing else."""
    started, over = time.monotonic(), threading.Event()

    def follow(steps):
        for when, action in steps:
            if over.wait(max(started + when - time.monotonic(), 0)):
                return
            action()

    ordered = [sorted(timetable, key=lambda step: step[0]) for timetable in timetables]
    with ThreadPoolExecutor(len(ordered)) as pool:
        try:
            done, _ = wait([pool.submit(follow, each) for each in ordered], None, FIRST_EXCEPTION)
        finally:
            over.set()
    for future in done:
        future.result()


def drain(users):
    """The seconds that each service took to empty its queue, with no help."""
    started, drained = time.monotonic(), {}
    while len(drained) < len(users) and time.monotonic() < started + _LONGEST_DRAIN:
        time.sleep(5)
        waited = time.monotonic() - started
        drained |= {user: waited for user in users if user not in drained and not user.unsent()}
    return drained


def report(user, hindsight, drained_in):
    totals, differences = audit(user, hindsight)
    findings = []
    log = "".join(service.log() for service in user.services)
    if drained_in is None:
        findings.append(f"stuck: {user.machine.json('status')}")
    if (verified := user.machine.run("verify")).code:
        findings.append(f"verify: {verified.stdout}{verified.stderr}")
    if "Traceback" in log:
        findings.append(log[log.index("Traceback") :][:3000])
    findings += differences
    messages = sum(len(session.said) for session in user.sessions)
    setbacks = Counter(re.findall(r"stays queued.*reason=.([\w ,]+)", log))
    lines = [
        f"{len(user.sessions)} sessions ({user.forks} forks), {messages:,} messages",
        f"{len(user.services) - 1} kills of the service, {log.count('] retained'):,} deliveries",
        *(f"{times} times: {reason}" for reason, times in setbacks.most_common()),
        *([f"queue empty {drained_in:.0f} s after the last message"] if drained_in else []),
        ", ".join(f"{number} {kind}" for kind, number in totals.items()),
        *(f"FAULT {finding}" for finding in findings[:_MOST_LISTED]),
    ]
    print(f"\n{user.update}", *lines, sep="\n  ")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
