"""What is known of the future: known columns, holidays and events, as channels of numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.windows import WindowSpec
from densepack.core import spelling
from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.series import events
from densepack.series.axis import Axis
from densepack.series.catalog import Catalog
from densepack.series.events import Events
from densepack.series.holidays import Holidays, years_of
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
    of_lines: Catalog  # It has each series' key, and its last line, loaded or not.

    @classmethod
    def of(
        cls,
        series: Series,
        axis: Axis,
        spec: WindowSpec,
        periods: range,
        of_lines: Catalog,
        training: IngestRecord | None,
    ) -> "Covariates | None":
        """Reads the events, and lists the holidays that the windows of some periods can meet."""
        if not series.known_channels:
            return None
        start = axis.frequency.times(periods.start - spec.history) - DAY
        end = axis.frequency.times(periods.stop + spec.horizon) + DAY
        holidays = None
        if series.holidays:
            stored = training.holidays if training else {}
            holidays = Holidays.of(series.holidays).spans(years_of(start, end), stored)
        listed = Events.read(series.events, series.keys, axis) if series.events else None
        return cls(series, axis, listed, holidays, of_lines)

    def with_categories(self, seen: Mapping[str, set[str]]) -> "Covariates":
        """Lists the values of each category that has none yet, given those of such columns."""
        found = dict(self.series.categories)
        found |= {name: _listed(name, values) for name, values in seen.items()}
        if self.events and self.events.kinds != {""} and not found.get(EVENT):
            found[EVENT] = _listed("the events' kind", self.events.kinds)
        return replace(self, series=self.series.changed(categories=found))

    def at(self, stretch: Stretch, periods: np.ndarray) -> np.ndarray:
        """Returns float32 `[periods, channels]`."""
        channels = [c for n in self.series.known_kinds for c in self._column(n, stretch, periods)]
        starts, ends = self._bounds(periods)
        if self.holidays is not None:
            shown = self.axis.on_the_clock(starts)
            channels.append(events.covered(self.holidays, shown, shown + ends - starts))
        if self.events:
            kinds = self.series.categories.get(EVENT) or [""]
            key = self.of_lines[stretch.series].key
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
        is_known = (before >= 0) & (periods <= self.of_lines[stretch.series].last_line)
        cells = stretch.beside[name][np.append(lines, 0)[before]]
        if cells.dtype != object:
            yield np.where(is_known, cells, np.nan)
            return
        texts, where = np.unique(cells, return_inverse=True)
        names = np.array(list(map(spelling.category_name, texts)))
        for value in self.series.categories[name] or [None]:
            is_it = names == spelling.category_name(value) if value else np.zeros(len(names))
            yield np.where(is_known, is_it[where], np.nan)


def _listed(name: str, values: set[str]) -> tuple[str, ...]:
    if len(values) > MAX_VALUES:
        raise InputError(
            f"{name} has more than {MAX_VALUES} values, the limit for a known category; "
            "list those that matter in data.series.categories"
        )
    return tuple(sorted(values))
