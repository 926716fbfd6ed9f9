"""Whole weeks."""

from densepack.core import durations
from densepack.core.durations import DAY, WEEK
from densepack.core.frequencies.base import Integers
from densepack.core.frequencies.fixed import Fixed


class Weeks(Fixed):
    """Any day may stand for its week, so series that are dated on different days share a grid."""

    round_phase = 4 * DAY  # The first Monday of 1970.

    @classmethod
    def parsed(cls, every: str, phase: int) -> "Weeks | None":
        step = durations.parsed(every)
        return cls(step, phase) if step and not step % WEEK else None

    def span(self, periods: int) -> str:
        return f"{periods * self.step // WEEK}w"

    @property
    def seasons(self) -> dict[str, int]:
        periods, rest = divmod(52 * WEEK, self.step)
        return {"year": periods} if periods > 1 and not rest else {}

    def periods(self, times: Integers) -> Integers:
        return self.containing(times + self.step // 4)

    def fits(self, times: Integers) -> Integers:
        return self.times(self.containing(times)) <= times
