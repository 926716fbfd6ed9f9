"""Reads off a dataset's first lines what the settings leave open about its times."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts.ingest import DateStyle, IngestRecord
from densepack.artifacts.windows import WindowSpec
from densepack.core import clock, durations, frequencies
from densepack.core.durations import DAY, HOUR, MINUTE
from densepack.core.errors import InputError
from densepack.core.frequencies.business_days import BusinessDays
from densepack.core.frequencies.fixed import Fixed
from densepack.core.frequencies.months import MONTH, Months
from densepack.core.names import expand
from densepack.core.parallel import SumOver
from densepack.core.series_names import Key
from densepack.reading import times
from densepack.reading.context import Context
from densepack.reading.dataset import DataRange, Dataset
from densepack.reading.times import TimeReader
from densepack.series import grid, readings, remedies, time_columns
from densepack.series.axis import Axis
from densepack.series.readings import SeriesReader
from densepack.settings.data import Data
from densepack.settings.series import Series

_LINES, _WIDE_LINES = 200_000, 10_000  # In the sample. A wide line has a time of every series.
_FEWEST_TO_JUDGE = 20


def settled(
    data: Data, dataset: Dataset, context: Context, training: IngestRecord | None, sum_over: SumOver
) -> tuple[SeriesReader, WindowSpec, list[str]]:
    """Returns a reader whose `data` has the step and any fixed zone, the windows, and warnings.

    What a model's record of its `training` holds is not guessed anew.
    """
    series, is_stored = data.series, bool(training)
    assert series
    style = DateStyle(format=series.date_format or data.date_format)
    style = training.dates.get(series.time_feature, style) if training else style
    clocks, zone = _time_reader(series, style, dataset, is_stored), None
    if series.time and not series.timezone and not training:
        zone = _fixed_zone(series, clocks, dataset)
        data = data.changed(series=(series := series.changed(timezone=zone)))
    numbers_beside = list(context.kinds.values()).count("number")
    lines = _FirstLines.of(data, clocks, numbers_beside, dataset, is_stored)
    if zone and lines.ends_months_late():
        fault = "the times lie late on the last day of a month, which may be another zone's first"
        raise remedies.needs_a_zone(fault, set())
    warnings = lines.compared_with(series) if series.every else []
    data = data if series.every else data.changed(series=series.changed(every=lines.every()))
    stored = training.window if training else None
    phase = lines.phase(WindowSpec.of(data), stored.phase if stored else None)
    spec = WindowSpec.of(data, phase, stored.follows_the_clock if stored else True)
    rows_before = _rows_before(dataset, sum_over)
    reader = SeriesReader(data, clocks, Axis.of(spec), numbers_beside, rows_before)
    # A meter's count may have more digits than float32, although its differences do not.
    return replace(reader, precision=np.float64) if series.differences else reader, spec, warnings


def _rows_before(dataset: Dataset, sum_over: SumOver) -> dict[int, int]:
    """With no time column, a row's time depends on how many rows all earlier ranges have."""
    if not (dataset.request.rows_are_steps and dataset.ranges[1:]):
        return {}
    rows = sum_over(_count_rows, dataset.ranges)
    counts = (rows[part.number] for part in dataset.ranges)
    return dict(enumerate(itertools.accumulate(counts, initial=0)))


def _count_rows(part: DataRange) -> Counter[int]:
    return Counter({part.number: sum(len(batch) for _, batch in part.batches())})


def _time_reader(series: Series, style: DateStyle, dataset: Dataset, is_stored: bool) -> TimeReader:
    """Returns a reader that knows how the times are written. A stored style is not guessed anew."""
    style = time_columns.settled(style, series.time, dataset.batches())
    are_months = bool(series.every) and isinstance(series.frequency, Months)
    if not series.has_dates:
        style = DateStyle(format=times.STEPS)
    elif (
        len(series.time) == 1
        and not (style.format or is_stored)
        and (are_months or not series.every)
    ):
        texts = next(dataset.batches()).texts[series.time[0]].unique()
        form = times.format_of_counts(texts[:1000].to_pylist(), are_months)
        style = style.model_copy(update={"format": form})
    reader = TimeReader(series.time_feature, style, "data.series.date_format", series.zone)
    batches = dataset.unchecked() if is_stored else dataset.batches()
    joined = (time_columns.joined(style, series.time, batch) for batch in batches)
    return reader.settled(joined) if series.time else reader


def _fixed_zone(series: Series, reader: TimeReader, dataset: Dataset) -> str | None:
    """Times that carry an offset need a zone, so the least of their offsets becomes one."""
    batch = next(dataset.batches())
    offsets = reader.read(time_columns.joined(reader.style, series.time, batch), batch.place).offset
    return None if np.isnan(offsets).all() else clock.offset_name(np.nanmin(offsets))


@dataclass
class _FirstLines:
    """The first lines' series and times."""

    reader: SeriesReader
    series: np.ndarray
    times: np.ndarray

    @classmethod
    def of(
        cls, data: Data, clocks: TimeReader, numbers_beside: int, dataset: Dataset, is_stored: bool
    ) -> "_FirstLines":
        """Takes what a `SeriesReader` does, but for the axis. Stored settings need few lines."""
        assert data.series
        # With a step of 0, every reading of a row has the row's own time.
        axis = Axis(data.series.zone, not data.horizon, Fixed(0))
        reader = SeriesReader(data, clocks, axis, numbers_beside, is_lenient=is_stored)
        most = _WIDE_LINES if data.series.each and not data.series.key else _LINES
        most = _FEWEST_TO_JUDGE + 1 if is_stored else most
        numbers, found, known = list[np.ndarray](), list[np.ndarray](), dict[Key, int]()
        for batch in itertools.chain.from_iterable(map(reader.read, dataset.ranges)):
            positions = np.array([known.setdefault(key, len(known)) for key in batch.keys])
            firsts = np.flatnonzero(np.diff(batch.lines, prepend=-1))
            numbers.append(positions[batch.series[firsts]])
            found.append(batch.times[firsts])
            if sum(map(len, found)) >= most or not reader.series.time:
                break
        return cls(reader, np.concatenate(numbers), np.concatenate(found))

    @property
    def shown(self) -> np.ndarray:
        """The times as the zone's clock shows them."""
        return self.reader.axis.on_the_clock(self.times)

    def ends_months_late(self) -> bool:
        """Whether monthly times could be the midnights of a zone further east."""
        spans, month = grid.intervals(self.series, self.times), Months(MONTH)
        if not spans.size or spans.min() < 27 * DAY:
            return False
        is_late = month.containing(self.shown + 14 * HOUR) > month.containing(self.shown)
        return bool((is_late & (self.shown % (15 * MINUTE) == 0)).any())

    def every(self) -> str:
        """Returns the frequency of the readings, or raises unless it is plain."""
        if self.reader.times.style.format == times.STEPS:
            return f"{np.gcd.reduce(grid.intervals(self.series, self.times)) or 1}step"
        if self.reader.series.across:
            return durations.spelled(self._step_along_a_row())
        found = grid.frequency_of(self.series, self.times, self.shown)
        if not found:
            fault = "the times show no fixed step between readings"
            raise remedies.irregular(fault, grid.roomy_step(self.series, self.times))
        return (
            "1d" if isinstance(found, BusinessDays) and not self.reader.data.horizon else found.name
        )

    def compared_with(self, series: Series) -> list[str]:
        """Raises if the readings come more often than the settings say, and warns if less often."""
        if not series.time or series.across or len(self.times) <= _FEWEST_TO_JUDGE:
            return []
        step, found = series.frequency.step, grid.frequency_of(self.series, self.times, self.shown)
        if not found or not series.has_dates:
            return []
        are_dense = (grid.intervals(self.series, self.times) <= step / 2).mean() > 0.5
        if are_dense and found.step < step and not series.aggregate:
            fault = f"the readings come every {found.name}, and data.series.every is {series.every}"
            raise remedies.irregular(fault, str(series.every))
        warning = (
            f"the readings come every {found.name}, so most of the grid of {series.every} is gaps"
        )
        return [warning] if found.step > 1.1 * step else []

    def phase(self, spec: WindowSpec, stored: int | None) -> int:
        """Returns the phase of the grid. A stored one stands if the readings fit it."""
        axis = Axis.of(spec)
        if not spec.aggregates:
            found = grid.phase_of(self.shown if axis.local else self.times, axis.frequency)
            is_near = stored is not None and frequencies.named(spec.every, stored).fits(found)
            return int(stored or 0) if is_near else found
        if stored is not None:
            return stored
        first = self.times.argmin()
        ahead = 0 if axis.local else int(self.shown[first] - self.times[first])
        return (axis.frequency.round_phase - ahead) % axis.frequency.step

    def _step_along_a_row(self) -> int:
        series = self.reader.series
        if (named := readings.clock_times(series)) is not None:
            return int(np.gcd.reduce(np.diff(named)))
        # The readings are taken to fill the time between two rows. That is not plain of 25 hours
        # or 50 periods, which leave room for a long day, or of H07..H18, which skips the night.
        names = expand(series.across)
        step, rest = divmod(grid.step_of(self.series, self.times) or 0, len(names))
        begins_late = step > HOUR and re.search(r"[2-9]|1\d", names[0])
        if rest or step not in grid.USUAL_STEPS or begins_late:
            raise InputError("the time between a row's readings is unclear; set data.series.every")
        return step
