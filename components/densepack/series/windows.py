"""A forecast's windows. Each is known by its origin, which is the last slot of its history."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.core import clock
from densepack.reading.request import BATCH_CELLS
from densepack.series.axis import Axis
from densepack.series.survey import Extent
from densepack.series.tiles import Stretch, is_blank
from densepack.settings.data import Data
from densepack.settings.series import Window

# Unless `stride` is set, each split takes at most so many windows and readings.
MOST_WINDOWS, MOST_CELLS = 400_000, 1 << 26


@dataclass(frozen=True)
class Origins:
    """Which windows of each series are cut."""

    first: int = -(1 << 60)
    last: int = 1 << 60
    stride: int = 1
    staggered: bool = False  # Whether each series starts its strides at another slot.

    def of(self, extent: Extent, series: int, window: Window) -> range:
        """Returns the origins whose window lies between the series' first and last reading."""
        anchor = self.first if self.last == Origins.last else self.last
        low = max(self.first, extent.first + window.history - 1)
        low += (anchor + series * self.staggered - low) % self.stride
        return range(low, min(self.last, extent.last - window.horizon) + 1, self.stride)


def split_at(
    slot: int, extents: Sequence[Extent], data: Data, window: Window, step: int
) -> dict[str, Origins]:
    """Returns the windows whose targets all lie before a slot, and those whose targets do not."""
    found = {}
    cells = len(data.readings.names) + window.horizon * len(data.labels)
    most = max(1, min(MOST_WINDOWS, MOST_CELLS // cells))
    for split, every in (
        ("train", Origins(last=slot - window.horizon - 1)),
        ("eval", Origins(first=slot - 1)),
    ):
        stride = window.stride
        if not stride:
            stride = max(1, math.ceil(sum(len(every.of(e, 0, window)) for e in extents) / most))
            # A stride that divides a day or a week would see the same hours again and again.
            while math.gcd(stride, max(1, 7 * clock.DAY // step)) > 1:
                stride += 1
        found[split] = replace(every, stride=stride, staggered=not window.stride)
    return found


def seasons_within(slots: int, step: int) -> dict[str, int]:
    """Returns the length in slots of each season that is shorter than the data."""
    lengths = {name: seconds * clock.SECOND / step for name, seconds in examples.SEASONS.items()}
    return {name: int(n) for name, n in lengths.items() if n.is_integer() and 1 < n < slots}


def seasonal_steps(season: int, horizon: int) -> np.ndarray:
    """Returns, from the origin, the latest known slot that is whole seasons before each target."""
    ahead = np.arange(1, horizon + 1)
    return ahead - -(-ahead // season) * season


@dataclass(frozen=True)
class Cutter:
    """Cuts windows out of a series."""

    data: Data
    window: Window
    axis: Axis
    seasons: dict[str, int]

    @property
    def reach(self) -> tuple[int, int]:
        """How far before and after its origin a window looks."""
        return max([self.window.history, *self.seasons.values()]), self.window.horizon

    def cut(
        self,
        stretch: Stretch,
        key: Sequence[str],
        origins: range,
        needs_target: bool,
        left_out: Counter[str],
    ) -> Iterator[Rows]:
        """Yields the windows that have any history, and counts the others in `left_out`."""
        series, window = self.data.series, self.window
        assert series
        predicted = [series.channels.index(name) for name in self.data.labels]
        seen = np.pad((~np.isnan(stretch.values[:, predicted]).all(axis=1)).cumsum(), (1, 0))
        slots = np.arange(origins.start, origins.stop, origins.step)
        start, origin, end = (
            seen.take(slots + 1 + offset - stretch.start, mode="clip")
            for offset in (-window.history, 0, window.horizon)
        )
        left_out["no history"] += int((origin == start).sum())
        left_out["no target"] += int(((origin > start) & (end == origin)).sum()) * needs_target
        slots = slots[(origin > start) & ((end > origin) | (not needs_target))]

        latest = {name: _latest(cells) for name, cells in stretch.extras.items()}
        size = max(1, BATCH_CELLS // ((window.history + 3 * window.horizon) * len(series.channels)))
        for chunk in np.split(slots, range(size, len(slots), size)) if len(slots) else ():
            columns = {
                n: np.full(len(chunk), v, object) for n, v in zip(series.keys, key, strict=True)
            }
            columns[examples.TIME] = self.axis.times(chunk)
            columns[series.time_feature] = clock.iso(self.axis.on_the_clock(columns[examples.TIME]))
            at = (chunk - stretch.start).clip(0, len(stretch.values) - 1)
            for name, cells in stretch.extras.items():
                fresh = latest[name][at] > chunk - stretch.start - window.history
                columns[name] = np.where(fresh, cells[latest[name][at]], _blank_like(cells))
            ahead = stretch.take(chunk[:, None] + np.arange(1, window.horizon + 1))
            earlier = {
                season: stretch.take(chunk[:, None] + seasonal_steps(length, window.horizon))
                for season, length in self.seasons.items()
            }
            for name, channel in zip(self.data.labels, predicted, strict=True):
                columns[examples.targets(name)] = ahead[:, :, channel]
                for season, values in earlier.items():
                    columns[examples.earlier(season, name)] = values[:, :, channel]
            history = stretch.take(chunk[:, None] + np.arange(1 - window.history, 1))
            yield Rows(history.swapaxes(1, 2).reshape(len(chunk), -1), columns)


def _latest(cells: np.ndarray) -> np.ndarray:
    """Returns for each slot the last one so far that is not blank, or else the first."""
    return np.maximum.accumulate(np.where(is_blank(cells), 0, np.arange(len(cells))))


def _blank_like(cells: np.ndarray) -> str | np.float32:
    return "" if cells.dtype == object else np.float32("nan")


def within(origins: range, slots: range) -> range:
    """Returns the origins that lie among some consecutive slots."""
    start, stop = (
        max(0, -((origins.start - end) // origins.step)) for end in (slots.start, slots.stop)
    )
    return origins[start:stop]
