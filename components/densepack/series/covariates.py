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
    last_lines: list[int]  # The period of each series' last line, loaded or not.

    @classmethod
    def of(cls, series: Series, axis: Axis, periods: range, last_lines: list[int]) -> "Covariates":
        """Reads the events, and lists the holidays of some periods."""
        ends = axis.frequency.times(periods.start) - DAY, axis.frequency.times(periods.stop) + DAY
        holidays = events.holidays_of(series.holidays, *ends) if series.holidays else None
        listed = Events.read(series.events, series.keys, axis) if series.events else None
        return cls(series, axis, listed, holidays, last_lines)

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
        """Returns float32 `[periods, channels]`."""
        channels = [c for n in self.series.known_kinds for c in self._column(n, stretch, periods)]
        starts, ends = self._bounds(periods)
        if self.holidays is not None:
            shown = self.axis.on_the_clock(starts)
            channels.append(events.covered(self.holidays, shown, shown + ends - starts))
        if self.events:
            kinds = self.series.categories.get(EVENT) or [""]
            spans = [self.events.of(key, kind) for kind in kinds]
            for measure in events.covered, events.starting, events.ending:
                channels += [measure(own, starts, ends) for own in spans]
        return np.stack(channels, axis=1, dtype=np.float32)

    def _bounds(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A day is its date, whatever the time of its reading, and a Friday ends at midnight."""
        frequency = self.axis.frequency
        starts, ends = (frequency.times(periods + n - self.axis.gives_ends) for n in (0, 1))
        if frequency.step < DAY:
            return starts, ends
        starts = starts // DAY * DAY
        return starts, starts + DAY if frequency.step == DAY else ends // DAY * DAY

    def _column(self, name: str, stretch: Stretch, periods: np.ndarray) -> Iterator[np.ndarray]:
        """A period with no line repeats the line before it, and is NaN if none follows.

        Anything else would show the model which readings are absent, and so which are `absent`.
        """
        lines, at = np.flatnonzero(stretch.has_line), periods - stretch.start
        before = np.searchsorted(lines, at, "right") - 1
        is_known = (before >= 0) & (periods <= self.last_lines[stretch.series])
        cells = stretch.beside[name][np.append(lines, 0)[before]]
        if cells.dtype != object:
            yield np.where(is_known, cells, np.nan)
            return
        texts, where = np.unique(cells, return_inverse=True)
        names = np.array(list(map(spelling.category_name, texts)))
        for value in self.series.categories[name] or [None]:
            is_it = names == spelling.category_name(value) if value else np.zeros(len(names))
            yield np.where(is_known, is_it[where], np.nan)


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
