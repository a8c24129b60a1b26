"""What is known of each session."""

import sqlite3
from collections.abc import Sequence

from msgspec.structs import astuple

from sessiontail.model import Document

_FIELDS = Document.__struct_fields__
_SAVE = f"UPDATE documents SET {', '.join(f'{name} = ?' for name in _FIELDS[1:])} WHERE number = ?"
_ADD = f"INSERT INTO documents ({', '.join(_FIELDS)}) VALUES (NULL{', ?' * (len(_FIELDS) - 1)})"


class Documents:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def find(self, document_id: str) -> Document | None:
        return next(iter(self._where("id = ?", [document_id])), None)

    def get(self, number: int) -> Document:
        return self._where("number = ?", [number])[0]

    def all(self) -> list[Document]:
        """The latest first."""
        return self._where("true ORDER BY last_at DESC, number")

    def held(self) -> list[Document]:
        """Those with messages that were kept out of the archive."""
        return self._where("held_count > 0")

    def with_id_holding(self, text: str) -> list[Document]:
        return self._where("instr(id, ?)", [text])

    def subagents(self, parent: Document) -> list[Document]:
        condition = "relation = 'subagent' AND harness || ':' || parent_id = ?"
        return self._where(condition, [parent.id])

    def project_at(self, cwd: str) -> str | None:
        query = "SELECT project FROM documents WHERE cwd = ? ORDER BY number DESC LIMIT 1"
        row = self._db.execute(query, [cwd]).fetchone()
        return row[0] if row else None

    def add(self, document: Document) -> Document:
        document.number = self._db.execute(_ADD, astuple(document)[1:]).lastrowid or 0
        return document

    def save(self, document: Document) -> None:
        self._db.execute(_SAVE, [*astuple(document)[1:], document.number])

    def _where(self, condition: str, values: Sequence[object] = ()) -> list[Document]:
        query = f"SELECT {', '.join(_FIELDS)} FROM documents WHERE {condition}"
        rows = self._db.execute(query, values)
        return [Document(**dict(zip(_FIELDS, row, strict=True))) for row in rows]
