"""Runs of neighbouring places in the rows of an array. One operation serves all the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Each array has an entry for each run, in order of the rows and then of the places."""

    rows: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def between(cls, rows: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> "Runs":
        """Returns runs in which every place counts."""
        return cls(rows, firsts, lasts, lasts + 1 - firsts)

    @classmethod
    def of(cls, chosen: np.ndarray) -> "Runs":
        """Returns the runs of true values."""
        rows, edges = np.nonzero(np.diff(chosen, prepend=False, append=False))
        return cls.between(rows[::2], edges[::2], edges[1::2] - 1)

    @classmethod
    def of_equal(cls, values: np.ndarray) -> "Runs":
        """Returns the runs of equal values. A gap neither ends a run nor counts in it."""
        rows, places = np.nonzero(~np.isnan(values))
        seen = values[rows, places]
        is_edge = np.ones(len(seen) + 1, bool)
        is_edge[1:-1] = (seen[1:] != seen[:-1]) | (rows[1:] != rows[:-1])
        edges = np.flatnonzero(is_edge)
        starts, stops = edges[:-1], edges[1:]
        return cls(rows[starts], places[starts], places[stops - 1], stops - starts)

    def only(self, chosen: np.ndarray) -> "Runs":
        """Returns some of the runs."""
        return Runs(*(part[chosen] for part in self))

    def joined(self, reach: int) -> "Runs":
        """Joins the runs of a row that lie at most so far apart."""
        is_edge = np.ones(len(self.rows) + 1, bool)
        is_edge[1:-1] = (self.firsts[1:] - self.lasts[:-1] > reach) | (np.diff(self.rows) > 0)
        begins, ends = is_edge[:-1], is_edge[1:]
        return Runs.between(self.rows[begins], self.firsts[begins], self.lasts[ends])

    def in_rounds(self) -> Iterator["Runs"]:
        """Yields each row's first run, then each row's second, and so on.

        So an array with a row for each run is never larger than the one that they lie in.
        """
        ordinals = np.arange(len(self.rows)) - self.rows.searchsorted(self.rows)
        return (self.only(ordinals == n) for n in range(ordinals.max(initial=-1) + 1))

    def starts_in(self, values: np.ndarray) -> np.ndarray:
        """Returns the first value of each run."""
        return values[self.rows, self.firsts]

    def cut_from(self, values: np.ndarray) -> np.ndarray:
        """Returns a row for each run. The shorter ones end in gaps."""
        places = self.firsts[:, None] + np.arange((self.lasts - self.firsts).max() + 1)
        found = values[self.rows[:, None], np.minimum(places, self.lasts[:, None])]
        return np.where(places <= self.lasts[:, None], found, np.nan)

    def cover(self, shape: tuple[int, ...]) -> np.ndarray:
        """Returns which places of an array lie in a run."""
        steps = np.zeros((shape[0], shape[1] + 1), np.int32)
        np.add.at(steps, (self.rows, self.firsts), 1)
        np.add.at(steps, (self.rows, self.lasts + 1), -1)
        return steps.cumsum(axis=1)[:, :-1] > 0
