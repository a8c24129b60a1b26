from typing import Any

import click

from sessiontail import timestamps
from sessiontail.cli import options, recalling
from sessiontail.cli.output import complain, headline, paragraph, say_each
from sessiontail.drivers.look.recall import memories
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.questions import Question
from sessiontail.settings.profile import Profile


@click.command("recall", cls=options.QueryCommand)
@recalling.with_question
@options.json_option
@options.with_profile
def command(profile: Profile, question: Question, as_json: bool) -> None:
    """Ask Hindsight for the memories that bear on QUERY.

    It reads the current folder's bank and its `readBanks`. Each memory names its session, which
    `show` prints.

    \b
    Example:
      sessiontail recall how do we store money --tag project:shop
    """
    answers = recalling.ask_here(profile, question, Client.recall)
    found = memories(answers.by_bank)
    say_each(found, as_json, _say_memory)
    if answers.by_bank and not found:
        complain(f"No memory of that in {', '.join(answers.by_bank)}.")
    recalling.conclude(answers)


def _say_memory(memory: dict[str, Any]) -> None:
    paragraph(memory["text"])
    day = timestamps.local(memory["mentioned_at"])[:10]
    facts = [day, memory["type"], f"bank {memory['bank']}", memory["context"]]
    headline("  " + ", ".join(filter(None, facts)))
    recalling.say_sessions(memory["document_ids"])
