"""What is known of the future: known columns, holidays and events, as channels of numbers."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from densepack.core import spelling
from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.reading.dataset import DataRange, Dataset
from densepack.series import events
from densepack.series.axis import Axis
from densepack.series.events import Events
from densepack.series.readings import Key
from densepack.series.stretches import Stretch
from densepack.settings.series import EVENT, Series

MAX_VALUES = 30  # Of a known category. Each is a channel.


@dataclass(frozen=True)
class Covariates:
    """Gives `Series.known_channels` for any periods. It can be sent to a worker."""

    series: Series
    axis: Axis
    events: Events | None
    holidays: np.ndarray | None

    @classmethod
    def of(cls, series: Series, axis: Axis, periods: range) -> "Covariates":
        """Reads the events, and lists the holidays of some periods."""
        ends = axis.frequency.times(periods.start) - DAY, axis.frequency.times(periods.stop) + DAY
        holidays = events.holidays_of(series.holidays, *ends) if series.holidays else None
        listed = Events.read(series.events, series.keys, axis) if series.events else None
        return cls(series, axis, listed, holidays)

    def with_categories(self, dataset: Dataset, sum_over: SumOver) -> "Covariates":
        """Lists the values of each category that has none yet. For columns, this takes a pass."""
        found = dict(self.series.categories)
        if names := [name for name in self.series.known_kinds if found.get(name) == ()]:
            pairs = sum_over(functools.partial(_values_in, names), dataset.ranges)
            found |= {
                name: _listed(name, {v for n, v in pairs if n == name} - {""}) for name in names
            }
        if self.events and self.events.kinds != {""} and not found.get(EVENT):
            found[EVENT] = _listed("the events' kind", self.events.kinds)
        return replace(self, series=self.series.changed(categories=found))

    def at(self, stretch: Stretch, key: Key, periods: np.ndarray) -> np.ndarray:
        """Returns float32 `[periods, channels]`. A column is NaN where it has no line."""
        columns = [
            c for name in self.series.known_kinds for c in self._column(name, stretch, periods)
        ]
        frequency = self.axis.frequency
        starts, ends = (frequency.times(periods + n - self.axis.gives_ends) for n in (0, 1))
        if frequency.step >= DAY:  # A day is its date, whatever the time of its reading.
            starts, ends = starts // DAY * DAY, ends // DAY * DAY
        if self.holidays is not None:
            shown = self.axis.on_the_clock(starts)
            columns.append(
                events.covered(
                    self.holidays, shown, shown + np.minimum(ends - starts, frequency.step)
                )
            )
        if self.events:
            kinds = [
                self.events.of(key, kind) for kind in self.series.categories.get(EVENT) or [""]
            ]
            columns += [events.covered(spans, starts, ends) for spans in kinds]
            columns += [events.holding(spans[:, 0], starts, ends) for spans in kinds]
            columns += [
                events.holding(spans.max(axis=1) - (np.ptp(spans, axis=1) > 0), starts, ends)
                for spans in kinds
            ]
        return np.stack(columns, axis=1, dtype=np.float32)

    def _column(self, name: str, stretch: Stretch, periods: np.ndarray) -> Iterator[np.ndarray]:
        at = periods - stretch.start
        has_line = (at >= 0) & (at < len(stretch.has_line)) & stretch.has_line.take(at, mode="clip")
        cells = stretch.beside[name].take(at, mode="clip")
        if cells.dtype != object:
            yield np.where(has_line, cells, np.nan)
            return
        texts, where = np.unique(cells, return_inverse=True)
        names = np.array(list(map(spelling.category_name, texts)))
        for value in self.series.categories[name] or [None]:
            is_it = names == spelling.category_name(value) if value else np.zeros(len(names))
            yield np.where(has_line, is_it[where], np.nan)


def _values_in(names: list[str], part: DataRange) -> Counter[tuple[str, str]]:
    found = Counter[tuple[str, str]]()
    for _, batch in part.batches():
        for name in names:
            values = batch.texts[name].unique()[: 10 * MAX_VALUES].to_pylist()
            found.update((name, spelling.category_name(value)) for value in values)
    return found


def _listed(name: str, values: set[str]) -> tuple[str, ...]:
    if len(values) > MAX_VALUES:
        raise InputError(
            f"{name} has more than {MAX_VALUES} values, the limit for a known category; "
            "list those that matter in data.series.categories"
        )
    return tuple(sorted(values))
