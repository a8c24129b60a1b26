"""Options that commands share. Each decorator turns its flags into one argument."""

import functools
import logging
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from sessiontail import timestamps
from sessiontail.cli import completion
from sessiontail.drivers.selection import Selection
from sessiontail.logs import configure_logs
from sessiontail.settings.profile import Invocation, load_profile

Command = Callable[..., Any]

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
max_tokens_option = click.option(
    "--max-tokens",
    type=click.IntRange(min=0),
    metavar="N",
    help="Take the newest sessions first, and stop before N document tokens.",
)


class QueryCommand(click.Command):
    """Takes `->` or `-rf` as text. What looks like a long option still has to be one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for param in self.get_params(ctx) for flag in param.opts}
        is_text = re.compile(r"-(?!-[a-z]|-$)").match
        return super().parse_args(
            ctx, [f" {a}" if is_text(a) and a not in flags else a for a in args]
        )


class SelectingCommand(click.Command):
    """Takes no arguments, though `show ID` makes one expect that it does."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if (stray := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
            ctx.fail(f"Unexpected argument {stray[0]!r}. Name a session with --session ID.")
        return stray


def query_argument(command: Command) -> Command:
    """Gives `query`, which needs no quotes around its words."""

    def joined(context: click.Context, argument: click.Parameter, words: tuple[str, ...]) -> str:
        if query := " ".join(word.strip() for word in words).strip():
            return query
        raise click.MissingParameter(ctx=context, param=argument)

    argument = click.argument("query", nargs=-1, required=True, type=valid_text, callback=joined)
    return argument(command)


def valid_text(argument: str) -> str:
    """An argument may hold bytes that are not UTF-8, which neither SQLite nor a server takes."""
    return re.sub("[\ud800-\udfff]", "\ufffd", argument)


def path_arguments(command: Command) -> Command:
    """Gives `paths` and `format`."""
    paths = click.argument(
        "paths", nargs=-1, metavar="[PATH]...", type=click.Path(True, path_type=Path)
    )
    format = click.option(
        "--format",
        metavar="NAME",
        shell_complete=completion.harnesses,
        help="Read each PATH as this format.",
    )
    return paths(format(command))


def with_invocation(command: Command) -> Command:
    """Gives `invocation`, for a command that has to work on broken settings."""

    @click.option("--config", type=click.Path(dir_okay=False), help="The settings file.")
    @click.option("--bank", metavar="NAME", help="The bank, where no rule names one.")
    @click.option("--verbose", "-v", is_flag=True, help="Log each step.")
    @functools.wraps(command)
    def run(config: str | None, bank: str | None, verbose: bool, **rest: Any) -> Any:
        context = click.get_current_context()
        usual = logging.INFO if context.info_name == "watch" else logging.WARNING
        configure_logs(logging.DEBUG if verbose else usual)
        chosen = config or context.find_root().params.get("config")
        return command(invocation=Invocation(os.environ, chosen and Path(chosen), bank), **rest)

    return run


def with_profile(command: Command) -> Command:
    """Gives `profile`."""

    @functools.wraps(command)
    def run(invocation: Invocation, **rest: Any) -> Any:
        return command(profile=load_profile(invocation), **rest)

    return with_invocation(run)


def with_selection(command: Command) -> Command:
    """Gives `selection`."""

    @click.option(
        "--harness",
        multiple=True,
        metavar="NAME",
        shell_complete=completion.harnesses,
        help="Only this harness.",
    )
    @click.option(
        "--project",
        multiple=True,
        metavar="NAME",
        shell_complete=completion.projects,
        help="Only this project.",
    )
    @click.option(
        "--session",
        multiple=True,
        metavar="ID",
        shell_complete=completion.sessions,
        help="Only this session and its subagents. A unique part of the id will do.",
    )
    @click.option(
        "--since",
        metavar="WHEN",
        callback=_moment,
        help="Only sessions last active since a date, a time or an age (12h, 30d, 8w).",
    )
    @click.option(
        "--until", metavar="WHEN", callback=_moment, help="Only sessions last active by then."
    )
    @functools.wraps(command)
    def run(**options: Any) -> Any:
        chosen = (options.pop(name) for name in ("harness", "project", "session", "since", "until"))
        return command(selection=Selection(*chosen), **options)

    return run


def require_selection(selection: Selection) -> None:
    """For a command that must not take every session by default."""
    if not selection:
        raise click.UsageError("Say which: --session, --project, --harness, --since or --until.")


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,4})([hdw])", text):
        return timestamps.of(datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])}))
    whole_day = option.name == "until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    if moment := timestamps.normal(f"{text}T23:59:59.999" if whole_day else text):
        return moment
    raise click.BadParameter("try 30d, 2026-03-01 or 2026-03-01T09:00")
