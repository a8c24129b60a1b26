import pytest

from rig.fake import FakeHindsight
from rig.relay import Relay


@pytest.fixture
def server():
    with FakeHindsight() as server:
        yield server


@pytest.fixture
def gateway(machine, server):
    """A relay to the fake server, which the machine is set up to use."""
    with Relay(server.url) as gateway:
        machine.configure()
        machine.connect(gateway.url, "coding")
        yield gateway
