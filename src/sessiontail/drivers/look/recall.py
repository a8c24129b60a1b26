"""Puts a question to each bank that applies in a folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from sessiontail import timestamps
from sessiontail.flusher.flusher import connect
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import ServerError, UnavailableError
from sessiontail.hindsight.questions import Question, Recalled
from sessiontail.host.git import project_name
from sessiontail.model import Document
from sessiontail.pipeline.sources import Sources
from sessiontail.policy.content import redactor_for
from sessiontail.policy.routing import Router
from sessiontail.settings.profile import Profile

Answer = TypeVar("Answer")


@dataclass
class Answers(Generic[Answer]):
    by_bank: dict[str, Answer] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def banks_in(profile: Profile, cwd: str) -> list[str]:
    """Where a session in this folder would write or read, whichever harness ran it.

    It counts even if the session would be held back: a set-up may recall and never retain.
    """
    router, project = Router(profile, lambda _: None), project_name(cwd)
    routes = [
        router.route(Document(id="", harness=harness, session_id="", cwd=cwd, project=project))
        for harness in Sources(profile).adapters
    ]
    read = (bank for route in routes for bank in route.read_banks)
    return list(dict.fromkeys([*(route.bank for route in routes), *read]))


def ask(
    profile: Profile,
    cwd: str,
    question: Question,
    put: Callable[[Client, str, Question], Answer | None],
) -> Answers[Answer]:
    """One bank's failure does not lose the others' answers."""
    question = replace(question, query=redactor_for(profile).clean(question.query))
    answers: Answers[Answer] = Answers()
    with connect(profile) as client:
        for bank in banks_in(profile, cwd):
            try:
                if (answer := put(client, bank, question)) is None:
                    answers.missing.append(bank)
                else:
                    answers.by_bank[bank] = answer
            except ServerError as error:
                answers.failures.append(f"Bank {bank}: {str(error).rstrip('.')}.")
                if isinstance(error, UnavailableError):
                    break  # each of the others would wait as long for the same
    return answers


def memories(recalled: dict[str, Recalled]) -> list[dict[str, Any]]:
    """Each bank's best first, then each one's second: their scores cannot be compared."""
    rankings = [
        [
            {
                "bank": bank,
                "id": memory.id,
                "text": memory.text,
                "type": memory.type,
                "mentioned_at": timestamps.normal(memory.mentioned_at),
                "context": memory.context,
                "tags": memory.tags or [],
                "document_ids": answer.documents_of(memory),
            }
            for memory in answer.results
        ]
        for bank, answer in recalled.items()
    ]
    return [memory for rank in zip_longest(*rankings) for memory in rank if memory]
