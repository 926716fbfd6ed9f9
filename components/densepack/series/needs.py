"""Which lines a model needs. The others are neither loaded nor held against the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from densepack.core.errors import InputError
from densepack.series.axis import AVERAGED, Axis
from densepack.series.readings import Readings
from densepack.series.survey import BadLines, Extent, identity


class Wanted(NamedTuple):
    """The times to forecast, as the user typed them. With none, they follow the last readings."""

    since: str | None = None  # The first of all the times that are forecast.
    at: str | None = None  # The one origin.
    with_seasons: bool = False  # Whether the naive baselines' readings are wanted too.


@dataclass(frozen=True)
class Needed:
    """The same in periods. It can be sent to a worker."""

    firsts: np.ndarray  # For each series, the first period that a forecast rests on.
    margin: int  # So many periods before that are loaded for the health checks, bad lines aside.
    until: float  # The last period whose reading counts.
    horizon: int

    def judge(self, found: Sequence[BadLines], extents: Sequence[Extent]) -> list[str]:
        """Raises if a bad line is needed, and else returns a warning that names the first."""
        firsts = (
            dict(zip((identity(e.key) for e in extents), self.firsts, strict=True)) if found else {}
        )
        for lines in found:
            if any(period >= firsts[key] for key, period in lines.latest.items()):
                raise InputError(lines.message)
        text = "lines that no forecast needs were passed over, but they would stop a run"
        return [f"{text}: {lines.message.splitlines()[0]}" for lines in found[:1]]

    def touches(self, periods: range) -> bool:
        """Whether any line within some periods may be needed."""
        first = self.firsts.min() - self.margin
        return periods.stop > first and periods.start <= self.until + self.horizon

    def extents(self, whole: Sequence[Extent]) -> list[Extent]:
        """Returns what is loaded of each series, with room for an origin before its first line."""
        return [
            e._replace(first=max(e.first, n), first_line=max(e.first_line, n) - self.horizon)
            for e, n in zip(whole, (self.firsts - self.margin).tolist(), strict=True)
        ]

    def among(self, readings: Readings, numbers: np.ndarray, axis: Axis) -> Readings:
        """Returns the entries to load, given the number of each of the batch's series."""
        periods, firsts = axis.periods(readings.times), self.firsts[numbers][readings.series]
        chosen = (periods >= firsts - self.margin) & (periods <= self.until + self.horizon)
        chosen &= axis.aggregates or axis.frequency.fits(readings.times)
        found, periods, firsts = readings.only(chosen), periods[chosen], firsts[chosen]
        found.values[periods > self.until] = np.nan
        if not axis.aggregates:  # Lines that are averaged cannot conflict.
            found.changes[periods < firsts] = AVERAGED
        return found
