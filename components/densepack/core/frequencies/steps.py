"""Plain step numbers in place of times."""

import re

from densepack.core.frequencies.base import Integers
from densepack.core.frequencies.fixed import Fixed


class Steps(Fixed):
    """A time is the number itself, and there is no calendar."""

    has_dates = False

    @classmethod
    def parsed(cls, every: str, phase: int) -> "Steps | None":
        found = re.fullmatch(r"([1-9]\d{0,8})? *steps?|1", every)
        return cls(int(found[1] or 1), phase) if found else None

    def span(self, periods: int) -> str:
        return f"{periods * self.step}step"

    @property
    def seasons(self) -> dict[str, int]:
        return {}

    def fits(self, times: Integers) -> Integers:
        return (times - self.phase) % self.step == 0
