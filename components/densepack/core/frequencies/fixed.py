"""Periods that all have one length, from a millisecond to some weeks."""

from densepack.core import durations
from densepack.core.frequencies.base import Frequency, Integers


class Fixed(Frequency):
    """Period 0 starts at the start of 1970."""

    @classmethod
    def parsed(cls, every: str, phase: int) -> "Fixed | None":
        return cls(step, phase) if (step := durations.parsed(every)) else None

    @property
    def name(self) -> str:
        return durations.spelled(self.step)

    @property
    def seasons(self) -> dict[str, int]:
        cycles = {"day": durations.DAY, "week": durations.WEEK}.items()
        return {name: n // self.step for name, n in cycles if n > self.step and not n % self.step}

    def periods(self, times: Integers) -> Integers:
        return (times - self.phase + self.step // 2) // self.step

    def times(self, periods: Integers) -> Integers:
        return periods * self.step + self.phase
