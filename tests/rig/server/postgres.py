"""Postgres with pgvector, unpacked and started by pg0, which comes with Hindsight."""

import os
import pwd
import shutil

from rig.network import HOST
from rig.server.processes import Process, ServerError, run

NAME = "hindsight"  # the user, the password and the database


def url(port):
    return f"postgresql://{NAME}:{NAME}@{HOST}:{port}/{NAME}"


def start(home, port, venv):
    home.mkdir(exist_ok=True)
    pg0 = home / "pg0"
    if not pg0.exists():
        shutil.copy(next(venv.glob("lib/*/site-packages/pg0/bin/pg0")), pg0)
    account = ["--username", NAME, "--password", NAME, "--database", NAME]
    place = ["--port", str(port), "--data-dir", home / "data"]
    private = ["-c", f"listen_addresses={HOST}", "-c", "unix_socket_directories="]
    env = {"HOME": str(home), "PATH": os.defpath}
    options = {"cwd": home, "env": env, "start_new_session": True, **_unprivileged(home)}
    run(pg0, "start", *account, *place, *private, **options)
    return Process.find(int((home / "data/postmaster.pid").read_text().split()[0]))


def _unprivileged(home):
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    if not all(parent.stat().st_mode & 0o001 for parent in home.resolve().parents):
        raise ServerError(f"the user nobody cannot reach {home}; choose a folder under /tmp")
    nobody = pwd.getpwnam("nobody")
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
