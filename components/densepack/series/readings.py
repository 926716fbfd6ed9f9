"""The long, wide and day forms, each turned into one list of readings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from densepack.core import gaps, spelling
from densepack.core.durations import DAY, SECOND
from densepack.core.errors import InputError
from densepack.core.names import clock_seconds, expand, fold
from densepack.core.series_names import Key
from densepack.reading.context import Context
from densepack.reading.dataset import DataRange
from densepack.reading.request import Batch, Request
from densepack.reading.times import TimeReader, Times, one_time, plain_style
from densepack.series import time_columns
from densepack.series.axis import AVERAGED, Axis
from densepack.settings.data import Data
from densepack.settings.series import Series


@dataclass
class Readings:
    """What a batch of lines holds. Each array has an entry for each series and time."""

    keys: list[Key]
    series: np.ndarray  # Positions in `keys`.
    times: np.ndarray  # On `Axis.of_lines`.
    changes: np.ndarray  # See `Axis.place`.
    values: np.ndarray  # float32 [readings, channels], with NaN for a gap.
    lines: np.ndarray  # Positions in the batch.
    first_row: int  # The id of the batch's first row.
    batch: Batch
    offsets: set[float]  # Those from UTC that the times state, with infinity for none.
    # What a lenient reader has let pass: each message, with the lines that tell where it lies.
    faults: list[tuple[str, Sequence[int] | np.ndarray]] = field(default_factory=list)

    def only(self, chosen: np.ndarray) -> "Readings":
        """Returns some of the entries."""
        names = "series", "times", "changes", "values", "lines"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def observed(self, channels: list[int] | None = None) -> np.ndarray:
        """Returns which entries have any value, or any of some values."""
        return ~np.isnan(self.values[:, channels or slice(None)]).all(axis=1)

    def place(self, entry: int) -> str:
        """Returns an entry's file and line."""
        return self.batch.place(int(self.lines[entry]))


def request_for(data: Data, base: Request, context: Context) -> Request:
    """Returns what has to be asked of each file."""
    series = data.series
    assert series
    all_others = tuple(map(fold, series.each)) == ("all",)
    request = replace(
        base,
        numbers=() if all_others else expand(series.values or series.each or series.across),
        texts=tuple(dict.fromkeys((*series.time, *series.key_columns))),
        all_others=all_others,
        series_keys=series.key_columns,
        has_zone=bool(series.timezone),
        rows_are_steps=not (series.time or series.key),
    )
    return context.added_to(request)


def clock_times(series: Series) -> np.ndarray | None:
    """Returns the rising milliseconds that the day form's columns are named by, if they are."""
    seconds = [s for name in expand(series.across) if (s := clock_seconds(name)) is not None]
    if len(seconds) < max(2, len(expand(series.across))):
        return None
    days = np.cumsum(np.diff(seconds, prepend=seconds[0]) < 0)
    return np.array(seconds) * SECOND + days * DAY


@dataclass(frozen=True)
class SeriesReader:
    """Reads any range of a dataset as readings."""

    data: Data
    times: TimeReader
    axis: Axis
    numbers_beside: int = 0  # How many of a batch's numbers, at their end, are not readings.
    rows_before: Mapping[int, int] = field(default_factory=dict)  # By range, if no time is given.
    is_lenient: bool = False  # Whether a bad line is only noted, since it may not be needed.
    precision: type = np.float32  # That of a model. Readings that are written out again need more.

    @property
    def series(self) -> Series:
        assert self.data.series
        return self.data.series

    @property
    def awaited(self) -> list[int] | None:
        """The values that a forecast predicts. A line that has none of them holds no reading."""
        return (
            list(map(self.series.channels.index, self.data.labels)) if self.data.horizon else None
        )

    def read(self, part: DataRange) -> Iterator[Readings]:
        """Yields a range's readings, a batch at a time."""
        names, before = part.convert.request.numbers, self.rows_before.get(part.number, 0)
        names = names[: len(names) - self.numbers_beside]
        if not names:
            raise InputError("the file has no column of readings beside its time and its keys")
        for first_row, batch in part.batches():
            if not self.is_lenient or batch.suspects is None:
                batch.checked()
            values = gaps.as_nan(
                batch.numbers[:, : len(names)], self.data.missing_numbers, self.precision
            )
            spread = 1 if self.series.values else len(names)
            lines = np.repeat(np.arange(len(batch)), spread)
            keys, series = self._keys(batch)
            if self.series.each:
                keys = [(*key, name) for key in keys for name in names]
                series = (series[:, None] * spread + np.arange(spread)).ravel()
            else:
                series = series[lines]
            steps = spread if self.series.across else 1
            starts, untimed, fault = self._starts(batch)
            times, changes, offsets = self._times(starts, before, len(batch), steps)
            times, changes = times.repeat(spread // steps), changes.repeat(spread // steps)
            values = values.reshape(len(lines), len(names) // spread)
            found = Readings(keys, series, times, changes, values, lines, first_row, batch, offsets)
            if batch.problems:
                found.faults.append(("\n".join(batch.problems), batch.suspects or ()))
            if fault:
                places = np.flatnonzero(untimed)
                found.faults.append((fault, np.union1d(places - 1, places + 1)))
                found = found.only(~untimed[lines])
            if len(lines):
                yield found
            before += len(batch)

    def _keys(self, batch: Batch) -> tuple[list[Key], np.ndarray]:
        """Returns the distinct keys, and each line's position among them."""
        keys: list[Key] = [()]
        positions = np.zeros(len(batch), np.int64)
        for name in self.series.key_columns:
            encoded = batch.texts[name].dictionary_encode()
            texts = list(map(spelling.composed, encoded.dictionary.to_pylist()))
            pairs = positions * len(texts) + encoded.indices.to_numpy()
            positions, pairs = pd.factorize(pairs, sort=True)
            keys = [
                (*keys[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()
            ]
        return keys, positions

    def _along_the_row(self, starts: np.ndarray, steps: int) -> np.ndarray:
        """Returns how long after its row's time each reading comes. Clock times in names count."""
        named = clock_times(self.series)
        if named is None:
            starts = starts.astype(np.int64)[:, None]
            later = self.axis.frequency.after(starts, np.arange(steps)) if steps > 1 else starts
            return (later - starts).ravel()
        # The row's time is that of its first reading, unless it is a bare date. Names that run from
        # 00:15 to 24:00 give each interval's end, so there too the first reading is at midnight.
        late = (starts % DAY == 0) & (named[0] > np.diff(named).min())
        return (named - np.where(late, 0, named[0])[:, None]).ravel()

    def _starts(self, batch: Batch) -> tuple[Times, np.ndarray, str]:
        """Returns each line's time, which lines only borrow one, and what is wrong with those."""
        if self.series.start:
            style = plain_style(self.series.frequency)
            return one_time(self.series.start, style, "data.series.start"), np.empty(0), ""
        if self.times.style not in batch.read_times:
            texts = time_columns.joined(self.times.style, self.series.time, batch)
            batch.read_times[self.times.style] = self.times.attempt(texts, batch.place)
        found, fault = batch.read_times[self.times.style]
        if not (untimed := np.isnan(found.clock)).any():
            return found, untimed, ""
        where = batch.place(int(untimed.argmax()))
        fault = fault or f"{where}: the time is blank; mend the line, or remove it"
        if not self.is_lenient or untimed.all():
            raise InputError(fault)
        lenders = np.where(untimed, untimed.argmin(), np.arange(len(untimed)))
        return Times(found.clock[lenders], found.offset[lenders]), untimed, fault

    def _times(
        self, first: Times, before: int, count: int, steps: int
    ) -> tuple[np.ndarray, np.ndarray, set[float]]:
        """Returns what `Axis.place` does for each line's `steps` readings, and the offsets."""
        axis = self.axis.of_lines
        if self.series.start:
            counts = np.arange(before * steps, (before + count) * steps)
            counts = counts % steps if self.series.key else counts  # Each row is a whole series.
            return axis.frequency.after(axis.place(first)[0], counts), 0 * counts, set()
        elapsed = self._along_the_row(first.clock, steps)
        offsets = set(np.nan_to_num(pd.unique(first.offset), nan=np.inf).tolist())
        starts = Times(first.clock.repeat(steps), first.offset.repeat(steps))
        if steps > 1 and axis.zone and axis.frequency.step < DAY <= elapsed[steps - 1]:
            # Such a row has room for the longest day, so its readings follow the passing time.
            instants = replace(axis, local=False).place(starts)[0] + elapsed
            return *axis.place(Times(instants.astype(float), np.zeros(len(instants)))), offsets
        times, changes = axis.place(Times(starts.clock + elapsed, starts.offset))
        # A row of a whole day has one cell for a time that the clock shows twice.
        return times, changes if steps == 1 else np.where(changes == AVERAGED, 0, changes), offsets
