"""Which bank a session goes to, if any."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from sessiontail.model import Document, Line, Wish
from sessiontail.policy.folders import folder_fits
from sessiontail.settings.choices import NO_CHOICE, Choice
from sessiontail.settings.profile import Profile
from sessiontail.settings.schema import Content, Rule

_DEEPEST_DELEGATION = 16  # files are untrusted, and may name each other as parent
_LONGEST_BANK = 192


class Route(NamedTuple):
    held: str | None  # why the session is not retained
    bank: str
    read_banks: list[str]
    tags: list[str]
    content: Content
    context: str | None = None  # told to the server beside the title
    forgotten: bool = False  # held, and not to be shown or searched either

    @property
    def destination(self) -> str | None:
        return None if self.held else self.bank


class Router:
    """A subagent goes with the session that started it: a rule that fits one fits the other."""

    def __init__(self, profile: Profile, find: Callable[[str], Document | None]) -> None:
        self._settings, self._choices, self._find = profile.settings, profile.choices, find
        self._invocation = profile.invocation

    def route(self, document: Document) -> Route:
        settings, lineage = self._settings, list(self.lineage(document))
        rules = self._matching(lineage)
        read_banks = _first(rules, "read_banks", settings.read_banks)
        choices = [self._choice(each) for each in lineage]
        wishes = [wish for each in lineage for wish in each.wishes]
        forgotten = any(choice.is_forgotten for choice in choices)
        content = _merged(settings.content, rules)
        own_context = _first([*choices, *wishes], "context", None)
        held = "forgotten" if forgotten else self._why_held(lineage, content)
        if not held and own_context is None:
            held = self._why_context_is_due(rules)
        tags = [*settings.tags, *_first(rules, "tags", [])]
        tags += [tag for choice in choices for tag in choice.tags]
        tags += [tag for wish in wishes for tag in wish.tags]
        return Route(
            held=held,
            bank=_bank_name(_first(rules, "bank", settings.bank), lineage[-1]),
            read_banks=[_bank_name(bank, lineage[-1]) for bank in read_banks],
            tags=list(dict.fromkeys(tags)),
            content=content,
            context="\n".join(filter(None, [_first(rules, "context", None), own_context])) or None,
            forgotten=forgotten,
        )

    def permitted(self, lines: Sequence[Line]) -> dict[int, Line]:
        """By index, without those adopted from a session that has been excluded since."""
        held = set(filter(self.holds_back, {line.ancestor for line in lines}))
        return {index: line for index, line in enumerate(lines) if line.ancestor not in held}

    def holds_back(self, document_id: str | None) -> bool:
        document = self._find(document_id) if document_id else None
        return bool(document and self.route(document).held)

    def fits(self, rule: Rule, document: Document) -> bool:
        """A project that renames itself can walk into a rule that holds it back, and no other."""
        match, projects = rule.match, [_repository(document)]
        if rule.retain is False:
            projects.append(document.project)
        return (
            _glob_fits(match.harness, document.harness)
            and _glob_fits(match.project, *projects)
            and _glob_fits(match.agent, document.agent)
            and _glob_fits(match.session, document.session_id, document.id)
            and (match.cwd is None or folder_fits(match.cwd, document.cwd, self._invocation.home))
        )

    def _choice(self, document: Document) -> Choice:
        return self._choices.get(document.id, NO_CHOICE)

    def lineage(self, document: Document) -> Iterator[Document]:
        """The session, then each that delegated to the one before."""
        yield document
        for _ in range(_DEEPEST_DELEGATION):
            if document.relation != "subagent" or not (parent_id := document.parent_document_id):
                return
            document = self._find(parent_id) or Document(
                id=parent_id,
                harness=document.harness,
                session_id=document.parent_id or "",
                cwd=document.cwd,
                project=document.project,
                repository=document.repository,
            )
            yield document

    def _why_held(self, lineage: Sequence[Document], content: Content) -> str | None:
        for depth, document in enumerate(lineage):
            if document.upkeep:
                return f"made by a machine: {document.upkeep}"
            if self._choice(document).retain is False:
                return "marked --no-retain"
            rules = self._matching(lineage[depth:])
            rule = next((rule for rule in rules if rule.retain is not None), None)
            if rule and not rule.retain and not self._is_overruled(rule, lineage[depth:]):
                match = rule.match.model_dump_json(exclude_none=True)
                return f"excluded by rules[{self._settings.rules.index(rule)}] {match}"
            wished = _first(document.wishes, "held", None)
            if wished and not any(self._choice(each).retain for each in lineage[depth:]):
                return str(wished)
        if len(lineage) > 1 and not content.subagents:
            return "content.subagents is off"
        return None

    def _is_overruled(self, rule: Rule, lineage: Sequence[Document]) -> bool:
        """`mark --retain` lifts the rules that fit the session, not those about its subagents."""
        marked = (n for n, each in enumerate(lineage) if self._choice(each).retain)
        return any(rule in self._matching(lineage[n:]) for n in marked)

    def _why_context_is_due(self, rules: Sequence[Rule]) -> str | None:
        """A later rule's `context` is too general to stand in for the session's."""
        for rule in rules:
            if rule.context or rule.require_context is False:
                return None
            if rule.require_context:
                place = f"rules[{self._settings.rules.index(rule)}]"
                return f"{place} requires extra context: `mark --session ID --context TEXT`"
        return None

    def _matching(self, lineage: Sequence[Document]) -> list[Rule]:
        rules = self._settings.rules
        return [rule for rule in rules if any(self.fits(rule, each) for each in lineage)]


def _first(sources: Sequence[Rule | Choice | Wish], key: str, default: Any) -> Any:
    return next((value for each in sources if (value := getattr(each, key)) is not None), default)


def _merged(content: Content, rules: Sequence[Rule]) -> Content:
    for rule in reversed(rules):
        if rule.content:
            content = content.model_copy(update=rule.content.model_dump(exclude_unset=True))
    return content


def _repository(document: Document) -> str | None:
    return document.repository or document.project


def _glob_fits(pattern: str | None, *values: str | None) -> bool:
    return pattern is None or any(v == pattern or (v and fnmatchcase(v, pattern)) for v in values)


def _bank_name(template: str, document: Document) -> str:
    name = template.replace("{harness}", document.harness)
    name = name.replace("{project}", (_repository(document) or "").strip(".") or "no-project")
    return re.sub(r"[/\0-\x1f\x7f]", "-", name).encode()[:_LONGEST_BANK].decode(errors="ignore")
