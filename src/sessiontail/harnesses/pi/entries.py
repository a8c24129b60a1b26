"""The shape of pi's entries, which omp shares, and how a header names another session."""

import codecs
import re
from pathlib import PureWindowsPath

import msgspec
from msgspec import Raw, Struct

from sessiontail.harnesses.adapter import SessionFile
from sessiontail.harnesses.decode import if_fits

_DATED_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+?)(?:\.jsonl)?")
_HEADER_WITHIN = 5  # lines


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: object = None


class Body(Struct, gc=False, rename="camel"):
    """An entry's `message`, with the fields of every role."""

    role: str
    timestamp: int | float | str | None = None
    content: Raw = Raw()
    tool_name: str | None = None
    tool_call_id: str | None = None
    details: Raw = Raw()
    command: str = ""
    code: str = ""
    output: Raw = Raw()
    exclude_from_context: bool | None = None
    attribution: str | None = None
    synthetic: bool | None = None


class Entry(Struct, gc=False, rename="camel"):
    """A record, with the fields of every type that is read, so that one pass decodes it."""

    type: str = ""
    id: str | None = None
    timestamp: int | float | str | None = None
    message: Body | None = None
    summary: str | None = None
    name: str | None = None
    custom_type: str | None = None
    data: Raw = Raw()
    # The header's.
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None
    # omp's.
    title: str | None = None
    updated_at: str | None = None
    agent: str | None = None
    attribution: str | None = None
    content: Raw = Raw()
    details: Raw = Raw()


class _Typed(Struct, gc=False):
    type: str


decode_entry = msgspec.json.Decoder(Entry).decode
_decode_typed = msgspec.json.Decoder(_Typed).decode
_decode_blocks = msgspec.json.Decoder(list[Block] | str | None).decode


def type_of(record: bytes) -> str | None:
    try:
        return _decode_typed(record).type
    except msgspec.ValidationError:
        return None


def blocks_of(content: Raw) -> list[Block]:
    if not content:
        raise msgspec.ValidationError("Object missing required field `content`")
    blocks: list[Block] | str | None = _decode_blocks(content)
    return [Block("text", blocks)] if isinstance(blocks, str) else blocks or []


def session_named(reference: str, file: SessionFile) -> str:
    """The id of the session that a header in `file` refers to, by its id or by its path.

    Only the header at that path has the id for sure: version 1 files are named after another, and
    omp's subagents after their task. The path goes stale and is untrusted, so its last two names
    are looked up around `file` instead.
    """
    path = PureWindowsPath(reference)  # splits at either kind of slash
    if len(path.parts) < 2 and path.suffix != ".jsonl":
        return reference
    here = file.path.parent
    folders = [here, here.parent]
    if path.parent.name != "..":
        folders.append(here.parent / path.parent.name)
    if path.suffix == ".jsonl":
        for folder in folders:
            if found := _header_id(file.sidecar(folder / path.name)):
                return found
    dated = filter(None, map(_DATED_NAME.fullmatch, reversed(path.parts)))
    return next((match[1] for match in dated), path.stem)


def _header_id(start: bytes) -> str | None:
    for line in start.removeprefix(codecs.BOM_UTF8).split(b"\n", _HEADER_WITHIN)[:_HEADER_WITHIN]:
        if (entry := if_fits(line, Entry)) and entry.type == "session":
            return entry.id
    return None
