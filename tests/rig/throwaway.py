"""A server and a user for one run, with or without pytest."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from rig.machine import Machine
from rig.server.install import install
from rig.server.instance import Instance, Settings


@contextmanager
def throwaway_server(*settings):
    """Yields the instance and its installation. Each setting is NAME=VALUE."""
    installation = install()
    instance = Instance(Path(tempfile.mkdtemp(prefix="hindsight-server-")))
    instance.folder.chmod(0o711)  # under root, Postgres runs as another user
    try:
        instance.start(Settings(set=[*Settings().set, *settings]), installation)
        yield instance, installation
    finally:
        instance.stop()
        shutil.rmtree(instance.folder)


@contextmanager
def throwaway_machine():
    """While it lives, this process has none of the real user's environment."""
    with (
        tempfile.TemporaryDirectory(prefix="sessiontail-home-") as home,
        mock.patch.dict(os.environ, HOME=home, PATH=os.defpath, LANG="C.UTF-8", clear=True),
        Machine(Path(home)) as machine,
    ):
        yield machine
