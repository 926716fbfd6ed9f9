"""Series on their grids, in memory."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from densepack.core.errors import InputError
from densepack.series.axis import AVERAGED
from densepack.series.lines import Lines

NEVER = 1 << 60  # A period later than any real one.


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

    @classmethod
    def none(
        cls, channels: int, beside: Mapping[str, type], precision: type = np.float32
    ) -> "Stretches":
        """Returns no series at all, given the types of the other columns."""
        lines = Lines.none(channels, beside)
        return _gaps(lines.series, lines.periods, lines.values.astype(precision), lines.beside)

    def __getitem__(self, which: int) -> Stretch:
        own = slice(*self.edges[which : which + 2])
        beside = {name: cells[own] for name, cells in self.beside.items()}
        series, start = int(self.series[which]), int(self.starts[which])
        return Stretch(series, start, self.values[own], self.has_line[own], beside)

    def __iter__(self) -> Iterator[Stretch]:
        return map(self.__getitem__, range(len(self.series)))

    def alike(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the stretches that cover the same periods, with their `[which, n]` places."""
        bounds = np.stack([self.starts, np.diff(self.edges)], axis=1)
        distinct, groups, sizes = np.unique(bounds, axis=0, return_inverse=True, return_counts=True)
        members = np.split(groups.argsort(kind="stable"), sizes.cumsum())[:-1]
        for which, length in zip(members, distinct[:, 1], strict=True):
            yield which, self.edges[which, None] + np.arange(length)

    @property
    def periods(self) -> range:
        """From the first period of any stretch to the last."""
        stops = self.starts + np.diff(self.edges)
        return range(self.starts.min(initial=NEVER), stops.max(initial=-NEVER))

    def table(self, series: range, periods: range, cells: np.ndarray) -> np.ndarray:
        """Returns the values, or some other cells, as `[series, periods, ...]`."""
        shape = len(series), len(periods), *cells.shape[1:]
        found = np.full(shape, blank_like(cells), cells.dtype)
        which = np.arange(len(self.series))
        found[self.series - series.start] = self.take(which, np.array([periods], np.int64), cells)
        return found

    def observed(self, channels: Sequence[int]) -> np.ndarray:
        """Returns which places have a reading in some channels or, with none given, in any."""
        return ~np.isnan(self.values[:, list(channels) or slice(None)]).all(axis=1)

    def only(self, which: np.ndarray, places: np.ndarray) -> "Stretches":
        """Returns one of the groups that `alike` yields."""
        own = places.ravel()
        return Stretches(
            series=self.series[which],
            starts=self.starts[which],
            edges=np.arange(len(which) + 1) * places.shape[1],
            values=self.values[own],
            has_line=self.has_line[own],
            beside={name: cells[own] for name, cells in self.beside.items()},
        )

    def of_series(self, numbers: range) -> "Stretches":
        """Returns the stretches of some series."""
        first, stop = self.series.searchsorted([numbers.start, numbers.stop])
        own = slice(self.edges[first], self.edges[stop])
        return Stretches(
            series=self.series[first:stop],
            starts=self.starts[first:stop],
            edges=self.edges[first : stop + 1] - own.start,
            values=self.values[own],
            has_line=self.has_line[own],
            beside={name: cells[own] for name, cells in self.beside.items()},
        )

    def spliced(
        self, pieces: Sequence["Stretches"], periods: range, least: Mapping[int, range] = {}
    ) -> "Stretches":
        """Returns the lines that some pieces have in some periods, in one stretch for each series.

        The pieces have the columns that these stretches have. `least` gives some series periods
        that their stretches cover in any case.
        """
        chosen = [piece.has_line & piece.within(periods.start, periods.stop) for piece in pieces]
        series = [np.array([*least, *least], np.int64)]
        ends = [np.array([own[end] for end in (0, -1) for own in least.values()], np.int64)]
        copies = []
        for piece, is_chosen in zip(pieces, chosen, strict=True):
            which, firsts, lasts = piece._outermost(is_chosen)
            offsets = piece.starts[which] - piece.edges[which]
            series += [piece.series[which]] * 2
            ends += [firsts + offsets, lasts + offsets]
            copies.append((piece, piece.series[which], firsts, lasts + 1, firsts + offsets))
        whole = _gaps(np.concatenate(series), np.concatenate(ends), self.values, self.beside)
        for piece, numbers, firsts, stops, starts in copies:
            targets = whole.places(whole.series.searchsorted(numbers), starts)
            to = _marked(targets, targets + stops - firsts, len(whole.values))
            own = _marked(firsts, stops, len(piece.values))
            whole.has_line[to] = piece.has_line[own]
            for grid, cells in zip(whole.values.T, piece.values.T, strict=True):
                grid[to] = cells[own]
            for name, cells in piece.beside.items():
                whole.beside[name][to] = cells[own]
        return whole

    def with_absence(self, periods: Mapping[int, range], value: float) -> "Stretches":
        """Gives a value to those of some series' periods that have no line."""
        which = self.series.searchsorted(list(periods))
        starts = self.places(which, np.array([own.start for own in periods.values()]))
        stops = self.places(which, np.array([own.stop for own in periods.values()]))
        is_absent = _marked(starts, stops, len(self.values)) & ~self.has_line
        return replace(
            self, values=np.where(is_absent[:, None], self.values.dtype.type(value), self.values)
        )

    def differenced(self, chosen: np.ndarray) -> "Stretches":
        """Turns running totals into each period's rise. A fall is a reset, and gives a gap.

        `chosen` is `[series, values]`, and any series past its end stay as they are.
        """
        rises = np.diff(self.values, axis=0, prepend=np.nan)
        rises[self.edges[:-1]] = np.nan
        rises[rises < 0] = np.nan
        chosen = np.vstack([chosen, np.zeros_like(chosen[0])]).take(self.series, 0, mode="clip")
        values = np.where(chosen.repeat(np.diff(self.edges), axis=0), rises, self.values)
        return replace(self, values=values.astype(np.float32))

    def _outermost(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the stretches that have chosen places, with the first and the last of each."""
        places = np.flatnonzero(chosen)
        bounds = places.searchsorted(self.edges)
        which = np.flatnonzero(np.diff(bounds))
        return which, places[bounds[which]], places[bounds[which + 1] - 1]

    def within(self, starts: int | np.ndarray, stops: int | np.ndarray) -> np.ndarray:
        """Returns which places of the arrays lie in some periods, of all or of each stretch."""
        every = np.arange(len(self.series))
        firsts = self.bounded(every, starts)
        return _marked(firsts, self.bounded(every, np.maximum(starts, stops)), len(self.values))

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


def _marked(starts: np.ndarray, stops: np.ndarray, size: int) -> np.ndarray:
    """Returns which of so many places lie in some rising intervals, none of which overlap."""
    lengths = np.diff(np.stack([starts, stops], axis=1).ravel(), prepend=0, append=size)
    return (np.arange(len(lengths)) % 2 == 1).repeat(lengths)


def on_grids(lines: Lines, step: int, own: range, counts: Counter[str]) -> Stretches:
    """Takes lines in order of their series, and then in the files' order.

    Args:
        lines: Any number of them.
        step: The milliseconds in a period.
        own: The periods whose repeated and unclear lines are counted.
        counts: Where they are counted.
    """
    periods, unclear = each_told_apart(lines.series, lines.periods, lines.changes.clip(0) // step)
    lines = lines.without_values(unclear) if unclear.any() else lines
    stretches = _gaps(lines.series, periods, lines.values, lines.beside)
    at = stretches.places(stretches.series.searchsorted(lines.series), periods)
    is_own = (periods >= own.start) & (periods < own.stop)
    stretches.has_line[at] = True
    counts["unclear"] += int(np.count_nonzero(unclear & is_own))
    for grid, cells in zip(stretches.values.T, lines.values.T, strict=True):
        seen = ~np.isnan(cells)
        grid[at[seen]] = cells[seen]
        averaged = seen & (lines.changes == AVERAGED)
        clashes = seen & ~averaged & (grid[at] != cells)
        if clashes.any():
            entry = clashes.argmax()
            other = seen & (at == at[entry]) & (cells != cells[entry])
            rows = sorted([int(lines.rows[entry]), int(lines.rows[other][0])])
            raise Conflict(*rows, int(lines.series[entry]), int(periods[entry]))
        counted = at[seen & ~averaged & is_own]
        counts["repeats"] += len(counted) - int(np.count_nonzero(np.bincount(counted)))
        if averaged.any():
            times = np.bincount(at[averaged], minlength=len(grid))
            sums = np.bincount(at[averaged], cells[averaged], len(grid))
            np.divide(sums, times, grid, where=times > 0)
    for name, cells in lines.beside.items():
        stretches.beside[name][at[~is_blank(cells)]] = cells[~is_blank(cells)]
    return stretches


def ends_of(series: np.ndarray, periods: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first and the last period of each of so many series, or `NEVER` and `-NEVER`."""
    firsts, lasts = np.full(count, NEVER), np.full(count, -NEVER)
    np.minimum.at(firsts, series, periods)
    np.maximum.at(lasts, series, periods)
    return firsts, lasts


def _gaps(
    series: np.ndarray, periods: np.ndarray, values: np.ndarray, beside: Mapping[str, np.ndarray]
) -> Stretches:
    """Returns room for some periods of some series, in columns like those that are given."""
    firsts, lasts = ends_of(series, periods, series.max(initial=0) + 1)
    numbers = np.flatnonzero(firsts < NEVER)
    edges = np.append(0, (lasts[numbers] - firsts[numbers] + 1).cumsum())
    size = edges[-1]
    return Stretches(
        series=numbers,
        starts=firsts[numbers],
        edges=edges,
        values=np.full((size, values.shape[1]), np.nan, values.dtype),
        has_line=np.zeros(size, bool),
        beside={name: np.full(size, blank_like(c), c.dtype) for name, c in beside.items()},
    )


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


def ordinals(sizes: np.ndarray) -> np.ndarray:
    """Counts from 0 within each of some runs."""
    return np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)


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
        The times, and which of them are in doubt. They are if the order does not tell the passes
        apart, or if there is one pass between earlier and later lines.
    """
    found, left, unclear = times.copy(), changes > 0, np.zeros(len(times), bool)
    while left.any():
        first, change = times[left].min(), changes[left].max()
        near = np.flatnonzero((times >= first - 2 * change) & (times < first + 4 * change))
        is_reversed = _are_newest_first(times[near], changes[near] > 0)
        near = near[::-1] if is_reversed else near
        twice, left[near] = near[changes[near] > 0], False
        _, firsts, copies = np.unique(times[twice], return_index=True, return_counts=True)
        is_later = ~np.isin(np.arange(len(twice)), firsts)
        # A time that comes once belongs to the second pass if that has begun.
        is_later[firsts[copies == 1]] = is_later.cumsum()[firsts[copies == 1]] > 0
        if (falls := np.flatnonzero(np.diff(times[twice]) < 0)).size == 1:
            is_later = np.arange(len(twice)) > falls[0]
        goes_on = not is_later.any() and times[near].max() > times[twice].max()
        comes_from_before = times[near].min() < first
        is_later |= goes_on and not comes_from_before
        found[twice[is_later]] += change
        by_instant, by_the_clock = ((np.diff(order[near]) >= 0).all() for order in (found, times))
        # A sort by the clock leaves the two lines of a time in their order, whichever way it runs.
        is_in_order = by_instant or (by_the_clock and not is_reversed)
        unclear[twice] = not is_in_order or (goes_on and comes_from_before)
    return found, unclear


def _are_newest_first(times: np.ndarray, twice: np.ndarray) -> bool:
    outside = np.diff(times)[~(twice[1:] & twice[:-1])]
    return bool(np.sign(outside if outside.size else np.diff(times)).sum() < 0)
