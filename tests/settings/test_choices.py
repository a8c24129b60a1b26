from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.relay import Relay
from rig.sessions import PiSession
from sessiontail.errors import SettingsError
from sessiontail.settings.choices import Choice, editing_choices, read_choices
from sessiontail.settings.profile import Invocation, load_profile, reload_profile


def choose(path, id):
    with editing_choices(path) as choices:
        choices[id] = Choice(forgotten=True)


def test_no_update_is_lost_and_the_file_is_private(tmp_path):
    path, ids = tmp_path / "new/choices.json", {f"pi:{number}" for number in range(12)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id: choose(path, id), ids))
    assert read_choices(path).keys() == ids
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_stays_a_link(tmp_path):
    choose(tmp_path / "dotfiles.json", "pi:1")
    (tmp_path / "choices.json").symlink_to("dotfiles.json")
    choose(tmp_path / "choices.json", "pi:2")
    assert len(read_choices(tmp_path / "dotfiles.json")) == 2


def test_a_profile_follows_the_file_but_not_its_loss(home):
    profile = load_profile(invocation := Invocation({"HOME": str(home)}))
    choose(invocation.choices_file, "pi:1")
    assert profile.is_stale
    profile = reload_profile(profile)
    assert profile.choices["pi:1"].forgotten
    invocation.choices_file.unlink()
    with pytest.raises(SettingsError, match=r"choices\.json: is gone"):
        reload_profile(profile)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is damaged"),
        (b'{"version": 1, "sessions": {"pi:\xff": {}}}', "is damaged"),
        (b'{"version": 1, "sessions": {"pi:1": {"forgoten": true}}}', "forgoten"),
        (b'{"version": 2, "other": []}', "newer sessiontail"),
    ],
)
def test_a_broken_file_stops_all_sending_and_is_left_alone(machine, data, cause):
    session = PiSession(machine.home)
    session.append(session.turn())
    machine.configure()
    (path := machine.config.with_name("choices.json")).write_bytes(data)
    with Relay() as relay:
        machine.connect(relay.url, "coding")
        for args in (["backfill", "--yes"], ["mark", "--session", session.id, "--retain"]):
            result = machine.run(*args)
            assert (result.code, str(path) in result.stderr, cause in result.stderr) == (
                2,
                True,
                True,
            )
        assert not relay.requests
    assert path.read_bytes() == data
