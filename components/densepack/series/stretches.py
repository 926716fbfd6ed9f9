"""Lines of readings, and those lines put on their series' grids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densepack.core.errors import InputError
from densepack.series.axis import AVERAGED

NEVER = 1 << 60  # A period later than any real one.


@dataclass(frozen=True)
class Lines:
    """Each array has an entry for each series and line."""

    series: np.ndarray  # The series' numbers.
    periods: np.ndarray
    rows: np.ndarray  # The ids of the files' rows, which rise with their order.
    changes: np.ndarray  # See `Axis.place`.
    values: np.ndarray  # float32 [entries, channels], with NaN for a gap.
    beside: dict[str, Any]  # The other columns, with NaN or empty text where they are blank.

    def __getitem__(self, chosen: np.ndarray | slice) -> "Lines":
        own = (self.series, self.periods, self.rows, self.changes, self.values)
        series, periods, rows, changes, values = (cells[chosen] for cells in own)
        beside = {name: cells[chosen] for name, cells in self.beside.items()}
        return Lines(series, periods, rows, changes, values, beside)

    def without_values(self, chosen: np.ndarray) -> "Lines":
        """Returns the lines with gaps in place of some of their readings."""
        return replace(self, values=np.where(chosen[:, None], np.float32("nan"), self.values))


class Conflict(InputError):
    """Two rows give a series different values. The arguments are their ids, it, and the period."""


@dataclass
class Stretch:
    """A part of one series on its grid."""

    series: int
    start: int  # The first period.
    values: np.ndarray  # float32 [periods, channels], with NaN for a gap.
    has_line: np.ndarray  # [periods]
    beside: dict[str, np.ndarray]  # As in `Lines`.

    def places(self, periods: range) -> slice:
        """Returns where some periods lie in the arrays."""
        return slice(max(0, periods.start - self.start), max(0, periods.stop - self.start))


@dataclass
class Stretches:
    """Stretches that lie end to end in the same arrays, so that one operation serves them all.

    An argument named `which` holds positions among them, and not the numbers of their series.
    """

    series: np.ndarray
    starts: np.ndarray
    edges: np.ndarray  # Where each begins in the arrays below, and where the last one ends.
    values: np.ndarray
    has_line: np.ndarray
    beside: dict[str, np.ndarray]
    repeats: int = 0  # How many readings were given again with the same value.
    unclear: int = 0  # How many lines `told_apart` could not place.

    @classmethod
    def of(cls, one: Stretch) -> "Stretches":
        """Returns a single stretch in this form."""
        series, starts, edges = map(np.array, ([one.series], [one.start], [0, len(one.values)]))
        return cls(series, starts, edges, one.values, one.has_line, one.beside)

    def __getitem__(self, which: int) -> Stretch:
        own = slice(*self.edges[which : which + 2])
        beside = {name: cells[own] for name, cells in self.beside.items()}
        series, start = int(self.series[which]), int(self.starts[which])
        return Stretch(series, start, self.values[own], self.has_line[own], beside)

    def __iter__(self) -> Iterator[Stretch]:
        return map(self.__getitem__, range(len(self.series)))

    def within(self, starts: int | np.ndarray, stops: int | np.ndarray) -> np.ndarray:
        """Returns which places of the arrays lie in some periods, of all or of each stretch."""
        every = np.arange(len(self.series))
        first, last = self.bounded(every, starts), self.bounded(every, np.maximum(starts, stops))
        lengths = np.stack([first - self.edges[:-1], last - first, self.edges[1:] - last], axis=1)
        return np.resize([False, True, False], lengths.size).repeat(lengths.ravel())

    def places(self, which: np.ndarray, periods: int | np.ndarray) -> np.ndarray:
        """Returns where periods lie in the arrays. One outside its stretch lands in another."""
        return periods + (self.edges[which] - self.starts[which])

    def bounded(self, which: np.ndarray, periods: int | np.ndarray) -> np.ndarray:
        """Like `places`, but a period outside its stretch lands on the nearer edge."""
        return self.places(which, periods).clip(self.edges[which], self.edges[which + 1])

    def take(
        self, which: np.ndarray, periods: np.ndarray, cells: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns the values, or some other cells, at `[which, n]` periods. Outside are blanks."""
        cells, which = self.values if cells is None else cells, which[:, None]
        at = self.places(which, periods)
        found = cells.take(at, axis=0, mode="clip")
        found[(at < self.edges[which]) | (at >= self.edges[which + 1])] = blank_like(cells)
        return found


def on_grids(
    lines: Lines, step: int, own: range, filled: Mapping[int, range], absent: float
) -> Stretches:
    """Takes lines in order of their series, and then in the files' order.

    Args:
        lines: They may lie outside the tile's own periods.
        step: The milliseconds in a period.
        own: The periods in which repeated and unclear lines are counted.
        filled: Periods that a series' stretch covers in any case.
        absent: The value of those among them that have no line.
    """
    periods, unclear = each_told_apart(lines.series, lines.periods, lines.changes.clip(0) // step)
    lines = lines.without_values(unclear) if unclear.any() else lines
    numbers, least = np.array(list(filled), int), list(filled.values())
    ends = np.array([[span[0] for span in least], [span[-1] for span in least]], int)
    found = _spanning(
        np.concatenate([lines.series, numbers, numbers]), np.append(periods, ends), lines
    )
    at, size = found.places(found.series.searchsorted(lines.series), periods), len(found.values)
    is_own = (periods >= own.start) & (periods < own.stop)
    found.has_line[at], found.unclear = True, np.count_nonzero(unclear & is_own)
    for grid, cells in zip(found.values.T, lines.values.T, strict=True):
        seen = ~np.isnan(cells)
        grid[at[seen]] = cells[seen]
        averaged = seen & (lines.changes == AVERAGED)
        if (clash := seen & ~averaged & (grid[at] != cells)).any():
            entry = clash.argmax()
            other = seen & (at == at[entry]) & (cells != cells[entry])
            rows = sorted([int(lines.rows[entry]), int(lines.rows[other][0])])
            raise Conflict(*rows, int(lines.series[entry]), int(periods[entry]))
        counted = at[seen & ~averaged & is_own]
        found.repeats += len(counted) - np.count_nonzero(np.bincount(counted))
        if averaged.any():
            times = np.bincount(at[averaged], minlength=size)
            np.divide(
                np.bincount(at[averaged], cells[averaged], size), times, grid, where=times > 0
            )
    for name, cells in lines.beside.items():
        found.beside[name] = np.full(size, blank_like(cells), cells.dtype)
        found.beside[name][at[~is_blank(cells)]] = cells[~is_blank(cells)]
    if filled:
        bounds = np.zeros((2, len(found.series)), int)
        bounds[:, found.series.searchsorted(numbers)] = ends[0], ends[1] + 1
        found.values[found.within(*bounds) & ~found.has_line] = absent
    return found


def ends_of(series: np.ndarray, periods: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first and the last period of each of so many series, or `NEVER` and `-NEVER`."""
    firsts, lasts = np.full(count, NEVER), np.full(count, -NEVER)
    np.minimum.at(firsts, series, periods)
    np.maximum.at(lasts, series, periods)
    return firsts, lasts


def _spanning(series: np.ndarray, periods: np.ndarray, like: Lines) -> Stretches:
    """Returns stretches of nothing but gaps, with room for some periods of some series."""
    firsts, lasts = ends_of(series, periods, series.max(initial=0) + 1)
    numbers = np.flatnonzero(firsts < NEVER)
    edges = np.append(0, (lasts[numbers] - firsts[numbers] + 1).cumsum())
    values = np.full((edges[-1], like.values.shape[1]), np.nan, np.float32)
    return Stretches(numbers, firsts[numbers], edges, values, np.zeros(edges[-1], bool), {})


def each_told_apart(
    series: np.ndarray, times: np.ndarray, changes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Does what `told_apart` does, for lines of several series."""
    found, unclear = times.copy(), np.zeros(len(times), bool)
    if changes.any():
        order = series.argsort(kind="stable")
        numbers = np.unique(series[changes > 0])
        for start, stop in series[order].searchsorted([numbers, numbers + 1]).T:
            own = order[start:stop]
            found[own], unclear[own] = told_apart(times[own], changes[own])
    return found, unclear


def overlap(periods: range, within: range) -> range:
    """Returns those of some periods, which may have a stride, that lie within others."""
    start, stop = (
        max(0, -((periods.start - end) // periods.step)) for end in (within.start, within.stop)
    )
    return periods[start:stop]


def blank_like(cells: np.ndarray) -> str | np.float32:
    """Returns what stands for an absent one of some numbers or texts."""
    return "" if cells.dtype == object else np.float32("nan")


def is_blank(cells: np.ndarray) -> np.ndarray:
    """Returns which of some numbers or texts are absent."""
    return cells == "" if cells.dtype == object else np.isnan(cells)


def told_apart(times: np.ndarray, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves on the lines of the second pass through an hour that the clock shows twice.

    Args:
        times: Of one series' lines in the files' order, each at the first instant it could mean.
        changes: How much later the second one is, or 0 if there is none.

    Returns:
        The times, and which of them are in doubt because the lines are in no order.
    """
    found, left, unclear = times.copy(), changes > 0, np.zeros(len(times), bool)
    while left.any():
        first, change = times[left].min(), changes[left].max()
        near = np.flatnonzero((times >= first - 2 * change) & (times < first + 4 * change))
        near = near[::-1] if _are_newest_first(times[near], changes[near] > 0) else near
        twice, left[near] = near[changes[near] > 0], False
        _, firsts, copies = np.unique(times[twice], return_index=True, return_counts=True)
        is_later = ~np.isin(np.arange(len(twice)), firsts)
        # A time that comes once belongs to the second pass if that has begun.
        is_later[firsts[copies == 1]] = is_later.cumsum()[firsts[copies == 1]] > 0
        if (falls := np.flatnonzero(np.diff(times[twice]) < 0)).size == 1:
            is_later = np.arange(len(twice)) > falls[0]
        found[twice[is_later]] += change
        # Lines in order of their instants, or of their local times, leave no doubt.
        unclear[twice] = all((np.diff(order[near]) < 0).any() for order in (found, times))
    return found, unclear


def _are_newest_first(times: np.ndarray, twice: np.ndarray) -> bool:
    outside = np.diff(times)[~(twice[1:] & twice[:-1])]
    return bool(np.sign(outside if outside.size else np.diff(times)).sum() < 0)
