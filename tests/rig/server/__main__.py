"""Start, show or stop a server that outlives a test run."""

import argparse
import json
import os
import sys
from pathlib import Path

from rig.server.install import RELEASE, install
from rig.server.instance import Instance, Settings
from rig.server.processes import ServerError


def parse_args():
    parser = argparse.ArgumentParser(prog="python -m rig.server", description=__doc__)
    add = parser.add_argument
    add("command", choices=["start", "status", "stop"])
    add("--dir", type=Path, required=True, help="for data and logs, which survive a stop")
    add("--port", type=int, default=0, help="default: a free one")
    add("--llm", choices=["stub", "none"], default="stub", help="default: %(default)s")
    add("--api-key", help="require this bearer token")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="HINDSIGHT_API_<NAME>")
    add("--release", default=RELEASE, help="Hindsight's version; default: %(default)s")
    return parser.parse_args()


def status(instance):
    if not instance.running("api"):
        raise ServerError(f"no server is running in {instance.folder}")
    return {
        "url": instance.url("api"),
        "llm_url": instance.url("llm") if instance.running("llm") else None,
        "database_url": instance.database_url(),
        "pids": {name: each.pid for name, each in instance.processes.items() if each.alive()},
    }


def main():
    args = parse_args()
    if args.dir.exists() and args.dir.stat().st_uid != os.geteuid():
        raise ServerError(f"{args.dir} belongs to another user")
    instance = Instance.load(args.dir.resolve())
    if args.command == "start":
        extra = [*Settings().set, *args.set]
        settings = Settings(args.port, args.llm, args.api_key, extra, args.release)
        instance.start(settings, install(args.release))
        print(instance.url("api"))
    elif args.command == "status":
        print(json.dumps(status(instance), indent=2))
    else:
        instance.stop()


try:
    main()
except (ServerError, OSError) as error:
    sys.exit(f"rig.server: {error}")
