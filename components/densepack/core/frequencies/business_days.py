"""Monday to Friday."""

import re

from densepack.core.durations import DAY
from densepack.core.frequencies.base import Frequency, Integers

_FROM_MONDAY = 3  # 1970 began on a Thursday.


class BusinessDays(Frequency):
    """Friday's period lasts until Monday. A public holiday is a gap."""

    @classmethod
    def parsed(cls, every: str, phase: int) -> "BusinessDays | None":
        return cls(DAY, phase) if re.fullmatch(r"1? *(b|business ?days?)", every) else None

    def span(self, periods: int) -> str:
        return f"{periods}b"

    @property
    def seasons(self) -> dict[str, int]:
        return {"week": 5}

    def containing(self, times: Integers) -> Integers:
        weeks, day = divmod((times - self.phase) // DAY + _FROM_MONDAY, 7)
        return 5 * weeks + day - (day > 4) * (day - 4)

    def times(self, periods: Integers) -> Integers:
        weeks, day = divmod(periods, 5)
        return (7 * weeks + day - _FROM_MONDAY) * DAY + self.phase
