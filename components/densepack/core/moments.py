"""Count, mean, spread and range of each column, in float64, mergeable in any order."""

import functools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moments:
    """Statistics of the observed values. Every array is `[columns]`; NaN is never observed."""

    rows: int
    count: np.ndarray
    mean: np.ndarray  # 0 where count is 0
    squares: np.ndarray  # the sum of squared distances from the mean
    low: np.ndarray  # NaN where count is 0, like high
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        """Measures `[rows, columns]` values."""
        gaps = np.isnan(values)
        count = len(values) - np.count_nonzero(gaps, axis=0)
        low = np.fmin.reduce(values, axis=0, initial=np.nan).astype(np.float64)
        high = np.fmax.reduce(values, axis=0, initial=np.nan).astype(np.float64)
        # Measured from the minimum, a constant column has exactly no spread.
        shifted = values - low
        np.copyto(shifted, 0, where=gaps)
        offset = shifted.sum(axis=0) / np.maximum(count, 1)
        squares = np.einsum("ij,ij->j", shifted, shifted) - count * offset**2
        return cls(len(values), count, np.nan_to_num(low) + offset, squares.clip(0), low, high)

    @classmethod
    def empty(cls, columns: int) -> "Moments":
        """The moments of no rows."""
        zeros, unknown = np.zeros(columns), np.full(columns, np.nan)
        return cls(0, np.zeros(columns, int), zeros, zeros, unknown, unknown)

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows (the update of Chan, Golub and LeVeque)."""
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        step = other.mean - self.mean
        return Moments(
            self.rows + other.rows,
            count,
            self.mean + step * share,
            self.squares + other.squares + step**2 * self.count * share,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )

    @property
    def std(self) -> np.ndarray:
        """The population standard deviation; 0 where nothing was observed."""
        return np.sqrt(self.squares / np.maximum(self.count, 1))

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.count, self.mean, self.squares, self.low, self.high

    def pooled(self, groups: int) -> "Moments":
        """Merges neighbouring columns into so many equal groups."""
        by_position = [array.reshape(groups, -1).T for array in self._arrays]
        parts = (Moments(self.rows, *arrays) for arrays in zip(*by_position, strict=True))
        return functools.reduce(Moments.__add__, parts)

    def select(self, columns: slice | list[int]) -> "Moments":
        """Returns the moments of some of the columns."""
        return Moments(self.rows, *(array[columns] for array in self._arrays))

    def shift_to(self, new: "Moments") -> np.ndarray:
        """Returns how far each mean has moved, in these standard deviations; NaN if unknown."""
        known = (self.std > 0) & (new.count > 0)
        return np.where(known, (new.mean - self.mean) / np.where(known, self.std, 1), np.nan)
