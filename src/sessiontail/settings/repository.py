"""A repository's own settings. Whoever wrote the repository wrote them, so they are few."""

from typing import Annotated

from pydantic import AfterValidator, Field

from sessiontail.settings.schema import Section

REPOSITORY_FILE = ".sessiontail.json5"
LARGEST_REPOSITORY_FILE = 16 * 1024  # JSON5 is slow to parse
# By these, documents find their relatives and recall finds a project's memories.
_OWN_TAGS = ("agent", "basedir", "cwd", "harness", "parent", "session", "store_method")


def is_own_tag(tag: str) -> bool:
    return tag.startswith(tuple(f"{kind}:" for kind in _OWN_TAGS))


def _label(text: str) -> str:
    if not text.strip() or len(text) > 100 or not text.isprintable():
        raise ValueError("should be 1 to 100 printable characters")
    return text.strip()


def _tag(tag: str) -> str:
    if is_own_tag(tag):
        raise ValueError("is of a kind that sessiontail sets itself")
    return tag


Label = Annotated[str, AfterValidator(_label)]


class Repository(Section):
    project: Label | None = None
    tags: list[Annotated[Label, AfterValidator(_tag)]] = Field(default=[], max_length=20)
    retain: bool = True  # only `false` has an effect
