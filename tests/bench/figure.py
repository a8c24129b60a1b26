"""One result, beside its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    most: float  # the target
    unit: str  # follows each number as it is: "x", "%", " MB"
    detail: str = ""  # the measurements behind it, and the peer's

    @property
    def is_met(self):
        return self.value <= self.most

    def __str__(self):
        value, most = (f"{float(f'{n:.3g}'):g}{self.unit}" for n in (self.value, self.most))
        line = f"  {'ok' if self.is_met else 'MISSED':6}  {self.name}: {value} (at most {most})"
        return f"{line}\n{'':10}{self.detail}" if self.detail else line
