"""`data.series.aggregate`: combines the lines that fall in one period."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densepack.artifacts import examples
from densepack.series.axis import Axis
from densepack.series.lines import Lines
from densepack.series.stretches import Conflict, is_blank, told_apart
from densepack.settings.section import FLOAT32_MAX
from densepack.settings.series import Series

_FEWEST_TIMES = 20  # With fewer, a series is taken to have the step of the newest lines of all.
_SLACK = 0.3  # In steps. It lets months of any length, and clocks that slip, make a whole period.


def own_step(times: np.ndarray) -> float | None:
    """Returns the interval that lies between most of some distinct, rising times, if one does."""
    if len(intervals := np.diff(times)) < 2:
        return None
    ratios = intervals / np.sort(intervals)[len(intervals) // 4]
    single, whole = np.abs(ratios - 1) < 0.11, np.abs(ratios - ratios.round().clip(1)) < 0.2
    is_regular = single.mean() >= 0.5 and whole.mean() >= 0.9
    return float(np.median(intervals[single])) if is_regular else None


def _are_events(sharing: np.ndarray, distinct: int) -> bool:
    """Takes the number of lines at each time, and that of the distinct pairs of time and value.

    Sales and other events share their times with other values, or in numbers that keep changing.
    Exports that overlap repeat whole stretches.
    """
    return distinct > 1.25 * len(sharing) or np.count_nonzero(np.diff(sharing)) > 0.4 * len(sharing)


def last_finished(latest: np.ndarray, axis: Axis) -> int:
    """Returns the newest period that is over, by the newest distinct times of a dataset's lines."""
    periods, step = axis.periods(latest), own_step(latest) or 0
    reached = latest[-1] + step * (_SLACK if axis.takes_ends else 1 + _SLACK)
    are_dates = not axis.takes_ends and (axis.starts(periods) == latest).all()
    return int(periods[-1]) - (not are_dates and reached < axis.starts(periods[-1:] + 1)[0])


@dataclass(frozen=True)
class Aggregator:
    """Gives one line for each series and period. It can be sent to a worker."""

    series: Series
    axis: Axis
    columns: list[tuple[str, ...]]  # For each series, the columns that its values come from.
    usual_step: float | None  # That of the newest lines of all.
    last: int  # The last period that is over. Later ones keep only what lies beside their readings.

    def key(self, periods: range) -> str:
        """Returns all that decides the result in some periods, but the lines and the settings."""
        return repr((self.usual_step, min(self.last, periods.stop)))

    def __call__(self, lines: Lines, own: range, counts: Counter[str]) -> Lines:
        """Takes lines in order of their series. What is odd in its `own` periods is counted."""
        beside = {name: cells for name, cells in lines.beside.items() if name != examples.TIME}
        none = replace(lines, beside=beside)[:0]
        return Lines.joined(
            [none, *(self._combined(one, own, counts) for one in lines.by_series())]
        )

    def _combined(self, lines: Lines, own: range, counts: Counter[str]) -> Lines:
        times, unclear = told_apart(lines.beside.pop(examples.TIME), lines.changes.clip(0))
        order = np.argsort(times, kind="stable")
        lines = lines[order]
        times = times[order]
        periods = self.axis.periods(times)
        is_own = (periods >= own.start) & (periods < own.stop)
        if not self.axis.local:  # Whichever instant a line means, it lies in the same local day.
            lines = lines.without_values(unclear[order])
            counts["unclear"] += int(unclear[order][is_own].sum())
        lines = lines.without_values(periods > self.last)
        distinct = np.unique(times[periods <= self.last])
        step = own_step(distinct) if len(distinct) >= _FEWEST_TIMES else self.usual_step
        periods, firsts, at = np.unique(periods, return_index=True, return_inverse=True)
        lengths = self.axis.starts(periods + 1) - self.axis.starts(periods)
        groups = _Groups(lines, times, at, lengths, is_own[firsts], step or 0)
        values = [
            groups.of_readings(cells, str(self.series.method(name)), self.series.absent, counts)
            for name, cells in zip(self.columns[lines.series[0]], lines.values.T, strict=True)
        ]
        named = self.series.method if isinstance(self.series.aggregate, dict) else lambda _: None
        return Lines(
            series=lines.series[firsts],
            periods=periods,
            rows=lines.rows[firsts],
            files=lines.files[firsts],
            changes=np.zeros(len(periods), np.int32),
            values=np.stack(values, axis=1),
            beside={n: groups.of_others(cells, named(n)) for n, cells in lines.beside.items()},
        )


@dataclass(frozen=True)
class _Groups:
    """One series' lines in order of time, and the periods that they fall in."""

    lines: Lines
    times: np.ndarray
    at: np.ndarray  # Each line's period, counted among those that have lines.
    lengths: np.ndarray  # Of those periods.
    is_counted: np.ndarray  # Those of the periods in which anything odd is counted.
    step: float  # The lines' own, or 0.

    @property
    def size(self) -> int:
        """The number of periods."""
        return len(self.lengths)

    def of_readings(
        self, cells: np.ndarray, method: str, absent: float | None, counts: Counter[str]
    ) -> np.ndarray:
        """Where the lines have a step, a repeated one counts once, and a sum needs all of them."""
        seen = once = np.flatnonzero(~np.isnan(cells))
        _, firsts, sharing = np.unique(self.times[seen], return_index=True, return_counts=True)
        if len(firsts) < len(seen):
            pairs = np.rec.fromarrays([self.times[seen], cells[seen]])
            once = seen[np.sort(np.unique(pairs, return_index=True)[1])]
        counts["shared times"] += self._count(once) - self._count(seen[firsts])
        if not self.step or _are_events(sharing, len(once)):
            return self._reduced(cells, seen, method)
        counts["repeats"] += self._count(seen) - self._count(once)
        if method != "sum":
            return self._reduced(cells, once if method == "mean" else seen, method)
        self._refuse_two_values(once)
        return self._whole_sums(self._reduced(cells, once, method), seen[firsts], absent, counts)

    def _refuse_two_values(self, distinct: np.ndarray) -> None:
        """A sensor has one reading at a time, so the sum of two would count that time twice."""
        is_second = (np.diff(self.times[distinct]) == 0) & self.is_counted[self.at[distinct[1:]]]
        if is_second.any():
            pair = self.lines[distinct[is_second.argmax() :][:2]]
            raise Conflict(*sorted(pair.rows.tolist()), int(pair.series[0]), int(pair.periods[0]))

    def _count(self, lines: np.ndarray) -> int:
        return int(self.is_counted[self.at[lines]].sum())

    def _whole_sums(
        self, sums: np.ndarray, seen: np.ndarray, absent: float | None, counts: Counter[str]
    ) -> np.ndarray:
        """Makes gaps of the sums that lack a reading. `seen` has a line for each time with one."""
        due = np.floor(self.lengths / self.step + _SLACK)
        given = np.bincount(self.at[seen], minlength=self.size)
        if absent is not None:  # Only a blank is then a gap.
            lined = np.bincount(self.at[np.unique(self.times, return_index=True)[1]])
            lacking = (due - lined).clip(0)
            sums, given = sums + lacking * absent, given + lacking
        partial = (given < due) & self._beside_a_hole(seen) & ~np.isnan(sums)
        # The data may start within the first period.
        counts["partial sums"] += int((partial & self.is_counted)[1:].sum())
        return np.where(partial, np.nan, sums).astype(self.lines.values.dtype)

    def _beside_a_hole(self, seen: np.ndarray) -> np.ndarray:
        """Returns which periods a missing line borders on. A clock that slips leaves no hole."""
        is_hole = np.diff(self.times[seen], prepend=-np.inf, append=np.inf) > 1.5 * self.step
        return np.bincount(self.at[seen], is_hole[:-1] | is_hole[1:], self.size) > 0

    def of_others(self, cells: np.ndarray, method: str | None) -> np.ndarray:
        """Unless it is given a method, a number has its mean, and a text its last value."""
        seen = np.flatnonzero(~is_blank(cells))
        if cells.dtype != object:
            return self._reduced(cells, seen, method or "mean")
        found, seen = np.full(self.size, "", object), seen[:: -1 if method == "first" else 1]
        found[self.at[seen]] = cells[seen]
        return found

    def _reduced(self, cells: np.ndarray, chosen: np.ndarray, method: str) -> np.ndarray:
        precision = cells.dtype
        found, cells = np.full(self.size, np.nan), cells[chosen].astype(np.float64)
        periods, starts, sizes = np.unique(self.at[chosen], return_index=True, return_counts=True)
        if method in ("first", "last"):
            found[periods] = cells[starts if method == "first" else starts + sizes - 1]
        else:
            combine: Any = {"min": np.minimum, "max": np.maximum}.get(method, np.add)
            found[periods] = combine.reduceat(cells, starts) / (sizes if method == "mean" else 1)
        return found.clip(-FLOAT32_MAX, FLOAT32_MAX).astype(precision)
