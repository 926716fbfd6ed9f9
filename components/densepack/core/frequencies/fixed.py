"""Periods that all have one length, from a millisecond to some days."""

from densepack.core import durations
from densepack.core.frequencies.base import Frequency, Integers


class Fixed(Frequency):
    """Period 0 starts at the start of 1970."""

    @classmethod
    def parsed(cls, every: str, phase: int) -> "Fixed | None":
        return cls(step, phase) if (step := durations.parsed(every)) else None

    def span(self, periods: int) -> str:
        return durations.spelled(periods * self.step)

    @property
    def seasons(self) -> dict[str, int]:
        cycles = {"day": durations.DAY, "week": durations.WEEK}.items()
        return {name: n // self.step for name, n in cycles if n > self.step and not n % self.step}

    def containing(self, times: Integers) -> Integers:
        return (times - self.phase) // self.step

    def times(self, periods: Integers) -> Integers:
        return periods * self.step + self.phase

    def after(self, times: Integers, periods: Integers) -> Integers:
        return times + periods * self.step
