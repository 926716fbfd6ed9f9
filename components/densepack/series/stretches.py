"""Lines of readings, and one series' lines put on its grid."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densepack.core.errors import InputError
from densepack.series.axis import AVERAGED


@dataclass(frozen=True)
class Lines:
    """Each array has an entry for each series and line."""

    series: np.ndarray  # The series' numbers.
    periods: np.ndarray
    rows: np.ndarray  # The ids of the files' rows, which rise with their order.
    changes: np.ndarray  # See `Axis.place`.
    values: np.ndarray  # float32 [entries, channels], with NaN for a gap.
    beside: dict[str, Any]  # The other columns, with NaN or empty text where they are blank.

    def __getitem__(self, chosen: np.ndarray) -> "Lines":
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
    repeats: int = 0  # How many readings were given again with the same value.
    unclear: int = 0  # How many lines `told_apart` could not place.

    def take(self, periods: np.ndarray) -> np.ndarray:
        """Returns the values at periods of any shape, with NaN outside the stretch."""
        at = periods - self.start
        inside = (at >= 0) & (at < len(self.values))
        found = self.values.take(at, axis=0, mode="clip")
        found[~inside] = np.nan
        return found

    def places(self, periods: range) -> slice:
        """Returns where some periods lie in the arrays."""
        return slice(max(0, periods.start - self.start), max(0, periods.stop - self.start))


def on_grid(series: int, lines: Lines, step: int, own: range, least: range) -> Stretch:
    """Takes one series' lines in the files' order. The stretch covers `least` too."""
    periods, unclear = told_apart(lines.periods, lines.changes.clip(0) // step)
    lines = lines.without_values(unclear) if unclear.any() else lines
    ends = [*least[:1], *least[-1:], *((periods.min(), periods.max()) if len(periods) else ())]
    start, size = int(min(ends)), int(max(ends) - min(ends)) + 1
    at, values = periods - start, np.full((size, lines.values.shape[1]), np.nan, np.float32)
    found = Stretch(series, start, values, np.bincount(at, minlength=size) > 0, {})
    found.unclear = int((unclear & (periods >= own.start) & (periods < own.stop)).sum())
    for grid, cells in zip(values.T, lines.values.T, strict=True):
        seen = ~np.isnan(cells)
        grid[at[seen]] = cells[seen]
        averaged = seen & (lines.changes == AVERAGED)
        if (clash := seen & ~averaged & (grid[at] != cells)).any():
            entry = clash.argmax()
            other = seen & (at == at[entry]) & (cells != cells[entry])
            rows = sorted([int(lines.rows[entry]), int(lines.rows[other][0])])
            raise Conflict(*rows, series, int(periods[entry]))
        counts = np.bincount(at[seen & ~averaged], minlength=size)
        found.repeats += int((counts[found.places(own)] - 1).clip(0).sum())
        if averaged.any():
            times = np.bincount(at[averaged], minlength=size)
            np.divide(
                np.bincount(at[averaged], cells[averaged], size), times, grid, where=times > 0
            )
    for name, cells in lines.beside.items():
        found.beside[name] = np.full(size, blank_like(cells), cells.dtype)
        found.beside[name][at[~is_blank(cells)]] = cells[~is_blank(cells)]
    return found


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
        later = np.delete(twice, np.unique(times[twice], return_index=True)[1])
        if (falls := np.flatnonzero(np.diff(times[twice]) < 0)).size == 1:
            later = twice[falls[0] + 1 :]
        found[later] += change
        # Lines in order of their instants, or of their local times, leave no doubt.
        unclear[twice] = all((np.diff(order[near]) < 0).any() for order in (found, times))
    return found, unclear


def _are_newest_first(times: np.ndarray, twice: np.ndarray) -> bool:
    outside = np.diff(times)[~(twice[1:] & twice[:-1])]
    return bool(np.sign(outside if outside.size else np.diff(times)).sum() < 0)
