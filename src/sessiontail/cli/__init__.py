"""The command line. A command's module is imported only when it runs, so `--help` is quick."""

import atexit
import difflib
import gc
import importlib
from typing import Any

import click
from click.shell_completion import CompletionItem

from sessiontail.cli.output import complain
from sessiontail.errors import SessiontailError

COMMANDS = {
    "Retain": {
        "watch": "Retain sessions as they are written.",
        "backfill": "Retain past sessions.",
        "preview": "Show what a backfill would retain, and what it would leave out.",
    },
    "Look": {
        "status": "Show whether it is working.",
        "sessions": "List the sessions in the archive.",
        "show": "Print a session.",
        "search": "Search the archive.",
        "recall": "Ask Hindsight for memories.",
        "reflect": "Have Hindsight answer a question from its memories.",
    },
    "Correct": {
        "mark": "Give a session tags or context, or keep it out.",
        "forget": "Take sessions off the server and out of search.",
        "restore": "Undo forget.",
        "resend": "Apply today's settings to past sessions, and extract again.",
        "verify": "Compare the server's documents with the archive.",
    },
    "Set up": {
        "setup": "Find your sessions and a server, and start retaining.",
        "doctor": "Check that all is well, and say how to fix what is not.",
        "config": "Show the settings in effect, or the rules for a folder.",
        "service": "Install or remove the background service.",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # click suggests only commands that are loaded already.
        name, known = args[0], self.list_commands(ctx)
        if name not in known and not name.startswith("-") and not ctx.resilient_parsing:
            for near in difflib.get_close_matches(name, [*known, "--help", "--version"], 1):
                ctx.fail(f"No such command {name!r}. Did you mean {near!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:9}", text) for name, text in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        # click's own would import every command to learn its summary.
        named = (each for section in COMMANDS.values() for each in section.items())
        items = [CompletionItem(name, help=text) for name, text in named]
        items += click.Command.shell_complete(self, ctx, incomplete)
        return [item for item in items if item.value.startswith(incomplete)]

    def invoke(self, ctx: click.Context) -> Any:
        # We make many objects and few cycles: seldom look for those, and not on the way out.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except SessiontailError as error:
            complain(str(error))
            ctx.exit(error.exit_code)


@click.group(
    "sessiontail",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done; 1 something could not be done; 2 bad usage or settings.",
)
@click.option("--config", type=click.Path(dir_okay=False), help="The settings file.")
@click.version_option(package_name="sessiontail")
def main(config: str | None) -> None:
    """Tail coding agents' session files and retain what is new in Hindsight."""
