"""The parts of the server's answers that we read."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct

_RUNNING = ("pending", "processing")


class Version(Struct):
    api_version: str


class Accepted(Struct):
    operation_id: str


class Child(Struct):
    operation_id: str
    status: str
    error_message: str | None = None


class Outcome(Struct):
    extraction_errors_count: int = 0  # a server that uses a batch API completes in spite of them


class Operation(Struct):
    status: str  # pending, processing, completed, failed, cancelled or not_found
    error_message: str | None = None
    child_operations: list[Child] | None = None
    result_metadata: Outcome | None = None

    @property
    def children(self) -> list[Child]:
        return self.child_operations or []

    @property
    def is_unknown(self) -> bool:
        return self.status == "not_found"

    @property
    def is_running(self) -> bool:
        # A cancelled operation's child goes on until it is done.
        statuses = (self.status, *(child.status for child in self.children))
        return any(status in _RUNNING for status in statuses)

    @property
    def error(self) -> str:
        causes = (*(child.error_message for child in self.children), self.error_message)
        return next(filter(None, causes), self.status)


class Task(Struct):
    """A child operation, as the bank lists it."""

    id: str
    status: str
    created_at: datetime
    updated_at: datetime | None = None  # when a worker took it, or last made progress
    document_id: str | None = None
    error_message: str | None = None

    @property
    def is_running(self) -> bool:
        return self.status in _RUNNING

    @property
    def moved_at(self) -> float:
        return (self.updated_at or self.created_at).timestamp()


class Tasks(Struct, rename={"items": "operations"}):
    items: list[Task]


class Listed(Struct):
    id: str
    content_hash: str | None = None
    tags: list[str] = []
    updated_at: str = ""
    document_metadata: dict[str, object] | None = None


class Stored(Listed):
    original_text: str | None = None  # None in a bank that stores no text
    retain_params: dict[str, Any] | None = None
    observation_scopes: Any = None

    @property
    def context(self) -> object:
        return (self.retain_params or {}).get("context")

    def is_labelled_as(self, item: Mapping[str, Any]) -> bool:
        theirs = set(self.tags), self.context, self.observation_scopes
        return theirs == (set(item["tags"]), item["context"], item["observation_scopes"])


class Page(Struct):
    items: list[Listed]


class Bank(Struct):
    bank_id: str


class Banks(Struct):
    banks: list[Bank]
    total: int = 0  # a server that leaves it out gives all on one page


class BankConfig(Struct):
    retain_chunk_size: int | None = None
    store_document_text: bool = True


class ConfigAnswer(Struct):
    config: BankConfig
