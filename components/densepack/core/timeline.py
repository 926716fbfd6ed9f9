"""How many rows there are at each time, which tells where a split in time lies."""

from dataclasses import dataclass, field

import numpy as np

_MOST_TIMES = 1 << 17


@dataclass(frozen=True)
class Timeline:
    """Timelines add up. Past a bound, neighbouring times are merged, so memory stays flat."""

    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    counts: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, times: np.ndarray) -> "Timeline":
        """Counts some rows' times."""
        return cls() + cls(*np.unique(times, return_counts=True))

    def __add__(self, other: "Timeline") -> "Timeline":
        times, where = np.unique(np.concatenate([self.times, other.times]), return_inverse=True)
        counts = np.bincount(where, np.concatenate([self.counts, other.counts]))
        if len(times) > _MOST_TIMES:
            bins = counts.cumsum() // (counts.sum() / _MOST_TIMES)
            starts = np.unique(bins, return_index=True)[1]
            times, counts = times[starts], np.add.reduceat(counts, starts)
        return Timeline(times, counts)

    @property
    def is_exact(self) -> bool:
        """Whether there are too few times for any to have been merged."""
        return len(self.times) < _MOST_TIMES // 4

    def cutoff(self, eval_fraction: float) -> float:
        """Returns the time from which the newest rows come nearest to that share of all rows."""
        if len(self.times) < 2:
            return np.inf
        later = 1 - self.counts.cumsum()[:-1] / self.counts.sum()
        return float(self.times[1 + np.abs(later - eval_fraction).argmin()])
