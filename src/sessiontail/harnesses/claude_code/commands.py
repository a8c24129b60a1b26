"""Slash commands. One that speaks to the agent is the user's words; housekeeping is not.

Only what follows tells them apart: housekeeping prints its own output and gets no reply.
"""

import re
from typing import NamedTuple

from sessiontail.harnesses.claude_code.records import Entry
from sessiontail.model import Part

_NAME = re.compile(r"<command-name>/?([^<]*)</command-name>")
_OUTPUT = ("<local-command-stdout>", "<local-command-stderr>")


class Command(NamedTuple):
    name: str
    arguments: str


def command_in(text: str) -> Command | None:
    if not text.startswith("<command-") or not (name := _NAME.search(text)):
        return None
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return Command(name[1], arguments.strip())


class Commands:
    def __init__(self) -> None:
        self.held: Entry | None = None
        self._has_arguments = self._printed = self._expanded = False

    def hold(self, entry: Entry, command: Command) -> None:
        text = f"/{command.name} {command.arguments}".rstrip()
        entry.parts = [Part(entry.parts[0].kind, text)]
        self.held, self._has_arguments = entry, bool(command.arguments)
        self._printed = self._expanded = False

    def notice(self, text: str) -> None:
        """Take text that the harness wrote after the command."""
        if text.startswith(_OUTPUT):
            self._printed = True
            # With arguments it may print and still get a reply, as /plan does.
            if not self._has_arguments:
                self.held = None
        elif not text.startswith(("<local-command-caveat>", "Caveat:")):
            self._expanded = True

    def settle(self, replied: bool) -> list[Entry]:
        """Decide, now that the next message has come."""
        held, self.held = self.held, None
        return [held] if held and (replied or not self._printed) else []

    def release(self) -> list[Entry]:
        return self.settle(replied=False) if self._expanded else []
