"""Months, quarters and years."""

import re

from densepack.core.frequencies.base import Frequency, Integers

MONTH = 2_629_746_000  # A twelfth of the mean year.
_UNITS = {"y|yrs?|years?": 12, "q|quarters?": 3, "mo|months?": 1}


class Months(Frequency):
    """Any day stands for the period that it lies in, which is written as its first day."""

    is_named_by_start = True

    @classmethod
    def parsed(cls, every: str, phase: int) -> "Months | None":
        for spellings, months in _UNITS.items():
            if found := re.fullmatch(rf"([1-9]\d?)? *(?:{spellings})", every):
                return cls(int(found[1] or 1) * months * MONTH)
        return None

    @property
    def _months(self) -> int:
        return self.step // MONTH

    def span(self, periods: int) -> str:
        months = periods * self._months
        spellings, size = next(unit for unit in _UNITS.items() if not months % unit[1])
        return f"{months // size}{spellings.partition('|')[0]}"

    @property
    def seasons(self) -> dict[str, int]:
        return {"year": 12 // self._months} if self._months in (1, 2, 3, 4, 6) else {}

    def containing(self, times: Integers) -> Integers:
        return _converted(times, "ms", "M") // self._months

    def times(self, periods: Integers) -> Integers:
        return _converted(periods * self._months, "M", "ms")

    def periods(self, times: Integers) -> Integers:
        return self.containing(times)

    def fits(self, times: Integers) -> Integers:
        return self.times(self.containing(times)) <= times


def _converted(counts: Integers, unit: str, other: str) -> Integers:
    import numpy as np  # The settings import this module, and `--help` must not wait for NumPy.

    return np.int64(counts).astype(f"M8[{unit}]").astype(f"M8[{other}]").astype(np.int64)
