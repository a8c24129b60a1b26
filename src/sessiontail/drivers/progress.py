"""How a job tells the command how far it is."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Advance = Callable[[int], None]  # called with each amount that got done
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # given a label and a total
