"""The lengths that a series' faults are measured by, and its levels over blocks of time."""

from dataclasses import dataclass

import numpy as np

from densepack.core.durations import HOUR
from densepack.core.frequencies.base import Frequency
from densepack.core.quantiles import quantile

_UNUSUAL = 3  # A run or a gap is a fault if it is so many times as long as the usual one.
_LEVEL = 0.8  # The quantile that is a block's level. A jam or a night leaves it where it is.
_HOPS, _SAMPLED = 6, 48  # How many blocks start within one, and how many readings measure each.


@dataclass(frozen=True)
class Timescale:
    """The lengths, in periods, that faults are measured by."""

    least: int  # No fault is shorter: three hours, within 6 to 360 readings.
    block: int  # Levels are compared over whole seasons, such as days.
    week: int  # Or 0.

    @classmethod
    def of(cls, frequency: Frequency) -> "Timescale":
        """Returns the scale that suits a frequency."""
        season = min(frequency.seasons.values(), default=24)
        least = int(np.clip(3 * HOUR // frequency.step, 6, 360)) if frequency.has_dates else 6
        return cls(least, -(-12 // season) * season, frequency.seasons.get("week", 0))

    @property
    def hop(self) -> int:
        """The distance between the starts of two blocks."""
        return max(1, self.block // _HOPS)

    @property
    def hops(self) -> int:
        """How many blocks start within one."""
        return round(self.block / self.hop)

    def is_long(self, lengths: np.ndarray | int, usual: np.ndarray | int) -> np.ndarray:
        """Returns which runs or gaps are faults."""
        return np.greater_equal(lengths, np.maximum(self.least, _UNUSUAL * usual + 1))

    def blocks(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the blocks' starts, and their levels and spreads in each row of `[..., n]`.

        Those two are NaN where a block is mostly gaps.
        """
        starts = np.arange(values.shape[-1] - self.block, -1, -self.hop)[::-1]
        sampled = np.arange(0, self.block, max(1, self.block // _SAMPLED))
        ordered = np.sort(values.take(starts[:, None] + sampled, axis=-1))
        counts = (~np.isnan(ordered)).sum(axis=-1)
        ranks = np.rint((counts[..., None] - 1) * np.array([1 - _LEVEL, _LEVEL])).astype(int)
        ends = np.take_along_axis(ordered, ranks, axis=-1)
        usual_count = quantile(np.where(counts > 0, counts, np.nan))
        levels = np.where(counts >= 0.75 * usual_count[..., None], ends[..., 1], np.nan)
        return starts, levels, levels - ends[..., 0]
