"""Made-up text, ids and tool calls, from one seed."""

import base64
import math
import re
import string
import uuid
from dataclasses import dataclass
from random import Random
from typing import Self

from bench.history.vocabulary import ADJECTIVES, CODE, LOGS, NOUNS, SAYS, VERBS

SLOT = re.compile(r"(?<!\{)\{([nvjifdh])\}|(?<=\{\{)\{([n])\}")


class Source(Random):
    """Every random choice: sizes, ids and text."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.markers = 0
        self.pools = {
            "code": "\n".join(self.fill(self.choice(CODE)) for _ in range(50_000)),
            "log": "\n".join(self.fill(self.choice(LOGS)) for _ in range(30_000)),
            "prose": self.prose(SAYS, 1_000_000),
            "base64": base64.b64encode(self.randbytes(4_500_000)).decode(),
        }

    def size(self, median: int, sigma: float, cap: int = 60_000) -> int:
        return min(cap, 1 + int(self.lognormvariate(math.log(median), sigma)))

    def common(self, words: list[str]) -> str:
        """Pick from a list so that a few words are frequent and most are rare."""
        return words[int(len(words) * self.random() ** 2) * 101 % len(words)]

    def word(self, kind: str) -> str:
        match kind:
            case "n":
                return self.common(NOUNS)
            case "v":
                return self.common(VERBS)
            case "j":
                return self.common(ADJECTIVES)
            case "i":
                return "_".join(map(self.word, self.choice(["vn", "vjn", "nn"])))
            case "f":
                suffix = self.choice(["py", "ts", "go"])
                return f"src/{self.word('n')}/{self.word('n')}.{suffix}"
            case "d":
                return str(self.size(40, 1.5))
            case _:
                return self.hex(7)

    def fill(self, template: str) -> str:
        text = SLOT.sub(lambda slot: self.word(slot[1] or slot[2]), template)
        return text.replace("{{", "{").replace("}}", "}")

    def prose(self, templates: list[str], length: int) -> str:
        parts: list[str] = []
        while length > 0:
            gap = self.choice([" ", " ", " ", "\n\n", "\n- "])
            parts += [self.fill(self.choice(templates)), gap]
            length -= len(parts[-2]) + 25  # the last sentence runs over
        return "".join(parts[:-1])

    def cut(self, pool: str, length: int) -> str:
        start = self.randrange(len(self.pools[pool]) - length)
        return self.pools[pool][start : start + length]

    def marker(self, kind: str) -> str:
        self.markers += 1
        rest, digits = divmod(self.markers, 99)
        letters = "".join(string.ascii_lowercase[rest // 26**i % 26] for i in range(4))
        return f"mk_{kind}{digits + 1:02}_{letters}"

    def hex(self, digits: int) -> str:
        return f"{self.getrandbits(4 * digits):0{digits}x}"

    def uuid4(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def uuid7(self, when: float) -> str:
        return str(uuid.UUID(f"{int(when * 1000):012x}7{self.hex(3)}a{self.hex(15)}"))

    def image(self) -> str:
        """Base64 that starts like a PNG and is noise after that."""
        return "iVBORw0KGgoAAAAN" + self.cut("base64", 4 * self.size(75_000, 0.9, 10**6))

    def injected(self, length: int) -> str:
        return f"{self.pools['prose'][:length]} (mk_x00_injc)"


@dataclass
class Tool:
    """One call and its result, before a harness gives them their shape."""

    kind: str  # bash, read, edit or write
    target: str  # the command or the path
    output: str
    old: str = ""
    new: str = ""

    @classmethod
    def make(cls, rng: Source) -> Self:
        kind = rng.choices(["bash", "read", "edit", "write"], [48, 28, 21, 3])[0]
        if kind == "bash":
            command = rng.choice(["rg -n {i} src", "pytest -q -k {i}", "git log -{d} {f}"])
            output = rng.cut("log", rng.size(450, 1.6, 30_000))
            return cls(kind, rng.fill(command), f"{output} (mk_r00_rslt)")
        if kind == "read":
            output = rng.cut("code", rng.size(3500, 1.2))
            return cls(kind, rng.word("f"), f"{output} (mk_r00_rslt)")
        old = rng.cut("code", rng.size(250, 1.0)) if kind == "edit" else ""
        new = rng.cut("code", rng.size(400 if old else 3000, 1.0))
        return cls(kind, rng.word("f"), "The file has been updated.", old, new)
