import pytest

from sessiontail.errors import SettingsError
from sessiontail.settings import profile as profiles
from sessiontail.settings.choices import read_choices
from sessiontail.settings.profile import Invocation, load_profile, reload_profile


def load(machine, config=None, bank=None, **env):
    return load_profile(Invocation(machine.env | env, config, bank))


def test_with_no_file_nothing_is_sent(machine):
    profile = load(machine)
    assert (profile.server, profile.settings.bank) == (None, "coding")
    assert profile.state == machine.state


def test_a_flag_beats_the_environment_which_beats_the_file(machine):
    machine.configure(bank="file")
    assert load(machine).settings.bank == "file"
    assert load(machine, SESSIONTAIL_BANK="").settings.bank == "file"
    assert load(machine, SESSIONTAIL_BANK="variable").settings.bank == "variable"
    assert load(machine, bank="flag", SESSIONTAIL_BANK="variable").settings.bank == "flag"


def test_a_variable_replaces_one_key_of_a_section(machine):
    machine.configure(hindsight={"url": "http://file:1", "apiKey": "file", "update": "append"})
    hindsight = load(machine, HINDSIGHT_API_URL=" http://variable:2/ ").settings.hindsight
    assert (hindsight.url, hindsight.key, hindsight.appends) == ("http://variable:2", "file", True)


def test_the_key_has_two_variables_and_never_shows(machine):
    token = load(machine, HINDSIGHT_API_TOKEN="from-token").settings
    both = load(machine, HINDSIGHT_API_TOKEN="from-token", HINDSIGHT_API_KEY="from-key").settings
    assert (token.hindsight.key, both.hindsight.key) == ("from-token", "from-key")
    assert "from-" not in repr(both) + both.model_dump_json()


def test_a_bad_variable_is_named_and_not_shown(machine):
    with pytest.raises(SettingsError, match=r"^HINDSIGHT_API_KEY: hindsight\.apiKey") as raised:
        load(machine, HINDSIGHT_API_KEY="two words")
    assert "words" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "appends"),
    [
        ("https://api.hindsight.vectorize.io", True),
        ("https://nothindsight.vectorize.io", False),
        ("http://localhost:8888", False),
    ],
)
def test_auto_appends_on_the_cloud_only(machine, url, appends):
    assert load(machine, HINDSIGHT_API_URL=url).settings.hindsight.appends is appends


def test_which_file_is_read(machine, tmp_path):
    machine.configure(bank="usual")
    (tmp_path / "sessiontail").mkdir()
    for name, bank in (("sessiontail/config.json5", "xdg"), ("a", "variable"), ("b", "flag")):
        (tmp_path / name).write_text(f"{{bank: '{bank}'}}")
    xdg = {"XDG_CONFIG_HOME": str(tmp_path)}
    named = xdg | {"SESSIONTAIL_CONFIG": str(tmp_path / "a")}
    assert load(machine, XDG_CONFIG_HOME="relative").settings.bank == "usual"
    assert load(machine, **xdg).settings.bank == "xdg"
    assert load(machine, **named).settings.bank == "variable"
    assert load(machine, tmp_path / "b", **named).settings.bank == "flag"


def test_a_file_that_may_hold_exclusions_cannot_just_be_missing(machine, tmp_path):
    with pytest.raises(SettingsError, match="No such file"):
        load(machine, tmp_path / "typo.json5")
    machine.config.parent.mkdir(parents=True)
    machine.config.symlink_to(tmp_path / "unmounted")
    with pytest.raises(SettingsError, match="No such file"):
        load(machine)


@pytest.mark.parametrize("read", [load, lambda machine: read_choices(machine.config)])
def test_a_file_that_is_out_of_reach_does_not_count_as_absent(machine, read):
    folder = machine.config.parent
    folder.parent.mkdir()
    folder.symlink_to(folder)  # a mode of 000 would not stop root
    with pytest.raises(SettingsError, match="Check the path and its mode"):
        read(machine)


def test_a_tilde_that_names_no_user_is_part_of_the_name(machine):
    with pytest.raises(SettingsError, match=r"/~no-such-user/a\.json5: No such file"):
        load(machine, SESSIONTAIL_CONFIG="~no-such-user/a.json5")
    assert load(machine, SESSIONTAIL_STATE_DIR="~no-such-user").state.name == "~no-such-user"


def test_a_change_is_reloaded_and_a_vanished_file_is_not(machine, monkeypatch):
    monkeypatch.setattr(profiles, "_SETTLE_SECONDS", 0)
    machine.configure(bank="one")
    profile = load(machine)
    assert not profile.is_stale
    machine.configure(bank="two")
    assert profile.is_stale
    assert reload_profile(profile).settings.bank == "two"
    machine.config.unlink()
    with pytest.raises(SettingsError, match="is gone"):
        reload_profile(profile)
