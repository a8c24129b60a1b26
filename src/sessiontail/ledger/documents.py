"""What is known of each session."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from sessiontail.model import Document, Wish

_FIELDS = Document.__struct_fields__
_SAVE = f"UPDATE documents SET {', '.join(f'{name} = ?' for name in _FIELDS[1:])} WHERE number = ?"
_ADD = f"INSERT INTO documents ({', '.join(_FIELDS)}) VALUES (NULL{', ?' * (len(_FIELDS) - 1)})"
_decode_wishes = msgspec.json.Decoder(tuple[Wish, ...]).decode


class Documents:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def __iter__(self) -> Iterator[Document]:
        return map(_document, self._db.execute(f"SELECT {', '.join(_FIELDS)} FROM documents"))

    def find(self, document_id: str) -> Document | None:
        return next(iter(self._where("id = ?", [document_id])), None)

    def get(self, number: int) -> Document:
        return self._where("number = ?", [number])[0]

    def all(self) -> list[Document]:
        """The latest first."""
        return self._where("true ORDER BY last_at DESC, number")

    def ids(self) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT id FROM documents")]

    def held(self) -> list[Document]:
        """Those with messages that were kept out of the archive."""
        return self._where("held_count > 0")

    def with_id_holding(self, text: str) -> list[Document]:
        return self._where("instr(id, ?)", [text])

    def subagents(self, parent: Document) -> list[Document]:
        condition = "relation = 'subagent' AND harness || ':' || parent_id = ?"
        return self._where(condition, [parent.id])

    def held_by_wish(self) -> list[Document]:
        return self._where("""wishes IS NOT NULL AND instr(wishes, '"held":')""")

    def latest_at(self, cwd: str) -> Document | None:
        return next(iter(self._where("cwd = ? ORDER BY number DESC LIMIT 1", [cwd])), None)

    def add(self, document: Document) -> Document:
        document.number = self._db.execute(_ADD, _row(document)).lastrowid or 0
        return document

    def save(self, document: Document) -> None:
        self._db.execute(_SAVE, [*_row(document), document.number])

    def _where(self, condition: str, values: Sequence[object] = ()) -> list[Document]:
        query = f"SELECT {', '.join(_FIELDS)} FROM documents WHERE {condition}"
        return list(map(_document, self._db.execute(query, values)))


def _row(document: Document) -> list[object]:
    wishes = msgspec.json.encode(document.wishes).decode() if document.wishes else None
    return [wishes if name == "wishes" else getattr(document, name) for name in _FIELDS[1:]]


def _document(row: Sequence[Any]) -> Document:
    fields = dict(zip(_FIELDS, row, strict=True))
    fields["wishes"] = _decode_wishes(fields["wishes"] or "[]")
    return Document(**fields)
