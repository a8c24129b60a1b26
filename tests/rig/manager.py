"""The fake systemctl, loginctl and launchctl that lead every test's PATH. They run nothing."""

from pathlib import Path


class FakeManager:
    BIN = Path(__file__).parent / "bin"

    def __init__(self, home):
        self._state = home.parent / "manager"
        self._state.mkdir(exist_ok=True)
        (self._state / "calls").touch()

    def changes(self):
        """The command lines since the last look, without those that only asked."""
        calls = (self._state / "calls").read_text().splitlines()
        (self._state / "calls").write_text("")
        return [call for call in calls if not {"show", "show-user", "print"} & set(call.split())]

    def refuse(self, text):
        """From now on, fail each command line that holds `text`."""
        (self._state / "refuse").write_text(text)
