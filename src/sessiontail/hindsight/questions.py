"""What recall and reflect are asked, and what they answer."""

from typing import Any

from msgspec import Struct


class Question(Struct):
    """What is left out is the server's to decide."""

    query: str
    budget: str | None = None
    max_tokens: int | None = None
    types: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    tags_match: str | None = None

    def body(self, types_key: str, include: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name in self.__struct_fields__ if (value := getattr(self, name))}
        named = {types_key if name == "types" else name: value for name, value in given.items()}
        return named | {"include": include}


class Memory(Struct):
    text: str
    id: str | None = None
    type: str | None = None
    context: str | None = None
    mentioned_at: str | None = None
    document_id: str | None = None
    tags: list[str] | None = None
    source_fact_ids: list[str] | None = None


class Recalled(Struct):
    results: list[Memory]
    source_facts: dict[str, Memory] | None = None

    def documents_of(self, memory: Memory) -> list[str]:
        """An observation has no document of its own, but the facts behind it do."""
        facts = [memory, *map((self.source_facts or {}).get, memory.source_fact_ids or ())]
        return list(dict.fromkeys(fact.document_id for fact in facts if fact and fact.document_id))


class Evidence(Struct):
    memories: list[Memory] = []


class Reflection(Struct):
    text: str
    based_on: Evidence | None = None

    @property
    def documents(self) -> list[str]:
        memories = self.based_on.memories if self.based_on else []
        return list(dict.fromkeys(each.document_id for each in memories if each.document_id))
