from typing import Any

import click

from sessiontail.cli import options, recalling
from sessiontail.cli.output import say, say_each
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.questions import Question
from sessiontail.settings.profile import Profile


@click.command("reflect", cls=options.QueryCommand)
@recalling.with_question
@click.option(
    "--context",
    type=options.valid_text,
    metavar="TEXT",
    help="What else to consider in the answer.",
)
@options.json_option
@options.with_profile
def command(profile: Profile, question: Question, context: str | None, as_json: bool) -> None:
    """Have Hindsight's LLM answer QUERY from its memories.

    It reads the current folder's bank and its `readBanks`. Each bank gives an answer of its own,
    and each answer takes a few calls of the server's LLM.

    \b
    Example:
      sessiontail reflect why did we choose tsvector --budget mid
    """
    if context:  # the API's own `context` is deprecated in favour of this
        question.query += f"\n\nContext: {context}"
    answers = recalling.ask_here(profile, question, Client.reflect)
    found = [
        {"bank": bank, "text": answer.text, "document_ids": answer.documents}
        for bank, answer in answers.by_bank.items()
    ]
    say_each(found, as_json, lambda answer: _say_answer(answer, headed=len(found) > 1))
    recalling.conclude(answers)


def _say_answer(answer: dict[str, Any], headed: bool) -> None:
    if headed:
        say(f"# Bank {answer['bank']}\n", bold=True)
    say(answer["text"].strip())
    recalling.say_sessions(answer["document_ids"])
