"""A conversation, apart from how a harness writes it down."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from bench.history.source import Source, Tool
from bench.history.vocabulary import ASKS, SAYS, STOCK

Json = dict[str, Any]

SUBAGENT_RATE = 0.1  # of turns
IMAGE_RATE = 0.002  # of tool calls; the image goes in the turn's prompt
COMPACT_EVERY = 2_000_000  # bytes
# Stands for the real home folder until a line is written, so that sizes do not depend on it.
HOME = "/home/make-history"


def iso(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def file_time(when: float) -> str:
    return re.sub("[:.]", "-", iso(when))


def dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def text_block(text: str, kind: str = "text") -> Json:
    return {"type": kind, "text": text}


@dataclass
class Session(ABC):
    """Plays one conversation. A subclass turns each event into its harness's lines."""

    harness: ClassVar[str]
    calls_per_turn: ClassVar[int]
    thinking_rate: ClassVar[float]
    has_subagents: ClassVar[bool] = True

    rng: Source
    project: str
    cwd: str
    now: float
    current: bool  # the current format, not the older one
    parent: Self | None = None
    relation: str = "root"

    id: str = ""
    agent: str | None = None
    path: str = ""  # from HOME
    size: int = 0
    lines: list[bytes] = field(default_factory=list)
    sidecars: dict[str, Json] = field(default_factory=dict)
    history: list[Json] = field(default_factory=list)  # what a fork would copy
    own: list[str] = field(default_factory=list)
    children: list[Session] = field(default_factory=list)
    subagent_bytes: int = 400_000  # after which a subagent makes no more calls

    @abstractmethod
    def begin(self) -> None: ...
    @abstractmethod
    def prompt(self, text: str, image: str | None) -> None: ...
    @abstractmethod
    def respond(self, thinking: str | None, text: str | None, tool: Tool | None) -> None: ...
    @abstractmethod
    def compact(self, summary: str) -> None: ...

    def delegate(self, child: Self, task: str, answer: str) -> None:
        raise NotImplementedError

    @property
    def document_id(self) -> str:
        return ":".join(filter(None, [self.harness, self.id, self.agent]))

    def tick(self) -> str:
        self.now += 0.002 + self.rng.random() * 3
        return iso(self.now)

    def write(self, line: Json) -> None:
        self.lines.append(f"{dump(line)}\n".encode())
        self.size += len(self.lines[-1])

    def say(self, kind: str, text: str) -> str:
        if text in STOCK:
            self.own.append(text[-12:-1])
        else:
            self.own.append(self.rng.marker(kind))
            text = f"{text} ({self.own[-1]})"
        return text

    def ask(self) -> str:
        rng = self.rng
        if self.own and rng.random() < 0.12:
            return self.say("u", rng.choice(STOCK))
        text = rng.prose(ASKS, rng.size(100, 1.1))
        if rng.random() < 0.08:  # a pasted log
            text += f"\n```\n{rng.cut('log', rng.size(1500, 1.2))}\n```\n"
        return self.say("u", text)

    def turn(self, prompt: str, limit: int) -> str:
        """Play one prompt to its final answer, which is returned."""
        rng, nested = self.rng, self.relation == "subagent"
        kind = "b" if nested else "a"
        pictured = not nested and rng.random() < IMAGE_RATE * self.calls_per_turn
        self.prompt(prompt, rng.image() if pictured else None)
        if self.has_subagents and not nested and rng.random() < SUBAGENT_RATE:
            self.spawn()
        for _ in range(int(rng.expovariate(1 / (self.calls_per_turn * (1 + nested))))):
            if self.size > limit:
                break
            thinks, talks = rng.random() < self.thinking_rate, rng.random() < 0.42
            self.respond(
                f"{rng.cut('prose', rng.size(350, 1.4))} (mk_t00_thnk)" if thinks else None,
                self.say(kind, rng.prose(SAYS, rng.size(85, 0.7))) if talks else None,
                Tool.make(rng),
            )
        answer = self.say(kind, rng.prose(SAYS, rng.size(900, 0.9)))
        self.respond(None, answer, None)
        return answer

    def spawn(self) -> None:
        child = self.derive("subagent", self.now + 1)
        task = child.say("p", self.rng.prose(ASKS, 900))
        answer = child.turn(task, self.subagent_bytes)
        self.delegate(child, task, answer)
        self.children.append(child)

    def derive(self, relation: str, now: float) -> Self:
        child = type(self)(self.rng, self.project, self.cwd, now, self.current, self, relation)
        child.begin()
        return child

    def play(self, more_bytes: int) -> None:
        limit, compacted = self.size + more_bytes, self.size
        while self.size < limit:
            if self.size - compacted > COMPACT_EVERY:
                self.compact(f"{self.rng.cut('prose', 6000)} (mk_s00_summ)")
                compacted = self.size
            self.now += self.rng.size(60, 1.3)
            self.turn(self.ask(), limit)
