"""What `recall` and `reflect` share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from sessiontail.cli import options
from sessiontail.cli.output import complain, count, say
from sessiontail.drivers.look.recall import Answer, Answers, ask
from sessiontail.errors import SessiontailError, SettingsError
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.questions import Question
from sessiontail.settings.profile import Profile

_MOST_SESSIONS = 3


def with_question(command: options.Command) -> options.Command:
    """Gives `question`."""

    @options.query_argument
    @click.option("--budget", type=click.Choice(["low", "mid", "high"]), help="How hard to look.")
    @click.option(
        "--max-tokens", type=click.IntRange(1), metavar="N", help="The most that a bank answers."
    )
    @click.option(
        "--type",
        "types",
        multiple=True,
        type=click.Choice(["world", "experience", "observation"]),
        help="Only this kind of memory.",
    )
    @click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only what has this tag.")
    @click.option(
        "--tags-match",
        type=click.Choice(["any", "all", "any_strict", "all_strict", "exact"]),
        help="How tags combine. `any`, the default, and `all` let untagged memories in.",
    )
    @functools.wraps(command)
    def run(**given: Any) -> Any:
        question = Question(**{name: given.pop(name) for name in Question.__struct_fields__})
        return command(question=question, **given)

    return run


def ask_here(
    profile: Profile, question: Question, put: Callable[[Client, str, Question], Answer | None]
) -> Answers[Answer]:
    if not profile.server:
        raise SettingsError(
            "There is no server to ask. Set HINDSIGHT_API_URL, or hindsight.url in the settings.\n"
            "`sessiontail search` needs no server."
        )
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        raise SettingsError("The current folder is gone. Change to one that exists.") from None
    return ask(profile, cwd, question, put)


def conclude(answers: Answers[Any]) -> None:
    if answers.failures:
        raise SessiontailError("\n".join(answers.failures))
    if not answers.by_bank:
        complain(f"The server has no bank for this folder yet ({', '.join(answers.missing)}).")
        complain("`sessiontail backfill` sends it your past sessions.")


def say_sessions(document_ids: list[str]) -> None:
    """Whole ids, since the session may be another machine's."""
    for document_id in document_ids[:_MOST_SESSIONS]:
        say(f"  from {' '.join(document_id.split())}")
    if more := document_ids[_MOST_SESSIONS:]:
        say(f"  and {count(len(more), 'more session')}")
