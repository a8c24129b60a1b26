"""The few routes of Hindsight that we use."""

import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from sessiontail.hindsight import wire
from sessiontail.hindsight.catalogue import Catalogue
from sessiontail.hindsight.errors import AbsentError, RefusedError, RejectedError
from sessiontail.hindsight.questions import Question, Recalled, Reflection
from sessiontail.hindsight.transport import Transport

OLDEST_VERSION = (0, 10, 0)  # earlier ones lose text or double it
_PAGE_SIZE = 100
_PROBE_SECONDS = 5  # for the first calls of a command, so that a silent server is soon known


class Client(Transport):
    def version(self) -> str:
        return self.request("GET", "/version", wire.Version, seconds=_PROBE_SECONDS).api_version

    def require_version(self) -> str:
        version = self.version()
        if tuple(int(n) for n in re.findall(r"\d+", f"{version}.0.0")[:3]) < OLDEST_VERSION:
            oldest = ".".join(map(str, OLDEST_VERSION))
            raise RefusedError(
                f"{self.url} runs Hindsight {self.quote(version)}, which can lose or double text."
                f" Upgrade it to {oldest} or newer"
            )
        return version

    def require_key(self) -> None:
        """`/version` answers without one."""
        self.request("GET", "/v1/default/banks", wire.Banks, params={"limit": 1})

    def has_bank(self, bank: str) -> bool:
        offset = 0
        while True:
            params = {"q": bank, "limit": _PAGE_SIZE, "offset": offset}
            page = self.request("GET", "/v1/default/banks", wire.Banks, params=params)
            if any(each.bank_id == bank for each in page.banks):
                return True
            offset += len(page.banks)
            if not page.banks or offset >= page.total:
                return False

    def set_retain_mission(self, bank: str, mission: str) -> None:
        """Creates the bank if it is new."""
        self.request("PUT", _path(bank), object, json={"retain_mission": mission})

    def retain(self, bank: str, item: dict[str, Any], operation_id: str) -> None:
        """One document a request: the server keeps only such writes in order."""
        body = {"items": [item], "async": True, "operation_id": operation_id}
        seconds = 20 + len(item["content"]) / 100_000
        self.request("POST", _path(bank, "memories"), wire.Accepted, json=body, seconds=seconds)

    def operation(self, bank: str, operation_id: str) -> wire.Operation:
        with suppress(AbsentError):
            return self.request("GET", _path(bank, "operations", operation_id), wire.Operation)
        return wire.Operation("not_found")

    def cancel(self, bank: str, operation_id: str) -> None:
        with suppress(RejectedError):  # it has ended meanwhile
            self.request("DELETE", _path(bank, "operations", operation_id), object)

    def erase_operations(self, bank: str, operation_ids: Iterable[str]) -> None:
        """Each child operation keeps a copy of its text until it is erased."""
        for operation_id in operation_ids:
            with suppress(RejectedError):  # it is gone already
                self.request("DELETE", _path(bank, "operations", operation_id, "delete"), object)

    def tasks(self, bank: str, status: str | None = None) -> list[wire.Task]:
        """Every operation that holds, or is writing, a document's text."""
        query = {"type": "retain", **({"status": status} if status else {})}
        return list(self._pages(_path(bank, "operations"), query, wire.Tasks))

    def delete_document(self, bank: str, document_id: str) -> None:
        with suppress(AbsentError):
            self.request("DELETE", _path(bank, "documents", document_id), object, seconds=120)

    def reprocess(self, bank: str, document_id: str) -> None:
        self.request("POST", _path(bank, "documents", document_id, "reprocess"), wire.Accepted)

    def retag(self, bank: str, item: dict[str, Any]) -> None:
        body = {name: item[name] for name in ("tags", "observation_scopes")}
        self.request("PATCH", _path(bank, "documents", item["document_id"]), object, json=body)

    def document(self, bank: str, document_id: str) -> wire.Stored | None:
        with suppress(AbsentError):
            return self.request("GET", _path(bank, "documents", document_id), wire.Stored)
        return None

    def documents(self, bank: str, tag: str | None = None) -> Iterator[wire.Listed]:
        query = {"tags": tag, "tags_match": "all_strict"} if tag else {}
        return self._pages(_path(bank, "documents"), query, wire.Page)

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.documents)

    def config(self, bank: str) -> wire.BankConfig:
        """The defaults if the bank is new, or the server does not tell."""
        with suppress(RejectedError, RefusedError):
            path = _path(bank, "config")
            return self.request("GET", path, wire.ConfigAnswer, seconds=_PROBE_SECONDS).config
        return wire.BankConfig()

    def chunk_size(self, bank: str) -> int | None:
        return self.config(bank).retain_chunk_size

    def recall(self, bank: str, question: Question) -> Recalled | None:
        """None if there is no such bank."""
        body = question.body("types", include={"entities": None, "source_facts": {}})
        with suppress(AbsentError):
            path = _path(bank, "memories", "recall")
            return self.request("POST", path, Recalled, json=body, seconds=60)
        return None

    def reflect(self, bank: str, question: Question) -> Reflection | None:
        """None if there is no such bank."""
        body = question.body("fact_types", include={"facts": {}})
        with suppress(AbsentError):
            # On a missing bank, a reflect would create it and pay the LLM for nothing.
            self.request("GET", _path(bank, "documents"), object, params={"limit": 1})
            return self.request("POST", _path(bank, "reflect"), Reflection, json=body, seconds=300)
        return None

    def _pages(
        self, path: str, query: dict[str, str], shape: type[wire.Page | wire.Tasks]
    ) -> Iterator[Any]:
        """The items of every page, fetched as they are needed. A missing bank has none."""
        offset = 0
        with suppress(AbsentError):
            while True:
                params = {**query, "limit": _PAGE_SIZE, "offset": offset}
                yield from (items := self.request("GET", path, shape, params=params).items)
                offset += len(items)
                if len(items) < _PAGE_SIZE:
                    return


def _path(bank: str, *rest: str) -> str:
    return "/v1/default/banks/" + "/".join(quote(step, safe="") for step in (bank, *rest))
