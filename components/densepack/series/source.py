"""A dataset of readings in time, opened, surveyed and ready to be cut."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from densepack.artifacts.ingest import DateStyle, IngestRecord
from densepack.artifacts.windows import WindowSpec
from densepack.core import clock, durations
from densepack.core.durations import DAY, HOUR
from densepack.core.errors import InputError
from densepack.core.frequencies.fixed import Fixed
from densepack.core.names import describe, expand
from densepack.core.parallel import SumOver
from densepack.reading.context import Context
from densepack.reading.dataset import DataRange, Dataset
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.reading.times import TimeReader, one_time
from densepack.series import readings, time_columns
from densepack.series.axis import TOLERANCE, Axis, without_a_zone
from densepack.series.grid import USUAL_STEPS, phase_of, step_of
from densepack.series.readings import SeriesReader
from densepack.series.survey import Survey
from densepack.series.tiles import Conflict, Tile, Tiling, spill
from densepack.settings.data import Data

_SAMPLE_READINGS = 200_000
_MOST_OFFSETS = 3  # More are likelier to be the ends of intervals, as in 07:00-08:00.


class SeriesSource:
    """Making one takes a pass over the readings.

    Attributes:
        data: The settings, with the step and any fixed time zone as the files showed them.
        spec: The windows that those settings declare.
        extents: Every series that has a line, in order of its key.
    """

    def __init__(
        self,
        data: Data,
        path: str | Table,
        base: Request,
        context: Context,
        sum_over: SumOver,
        scratch: str | None,
        training: IngestRecord | None = None,
    ) -> None:
        """`training` tells how a model's own data was read. Nothing in it is guessed again.

        The tiles go into the folder `scratch`. Without one, they stay in memory.
        """
        assert data.series
        self.data, self.sum_over, self.warnings = data, sum_over, list[str]()
        self._scratch = scratch
        self._tiles: dict[tuple[int, int], list[Tile]] = {}
        self.dataset = Dataset({"path": path}, readings.request_for(data, base, context))
        self.context = context.settled(self.dataset)
        name, columns = data.series.time_feature, data.series.time
        style = DateStyle(format=data.series.date_format or data.date_format)
        style = training.dates.get(name, style) if training else style
        style = time_columns.settled(style, columns, self.dataset.batches())
        self._times = TimeReader(name, style, "data.series.date_format")
        if columns:
            texts = (time_columns.joined(style, columns, batch) for batch in self.dataset.batches())
            self._times = self._times.settled(texts)
        self.dates = {n: r.style for n, r in {**self.context.readers, name: self._times}.items()}
        if columns and not data.series.timezone and not training:
            self._settle_zone(columns)
        self.spec = self._settle_grid(
            training.window.phase if training and training.window else None
        )
        self.axis = Axis.of(self.spec)
        self._reader = self._reader_on(self.axis, self._rows_before())

        self.survey = sum_over(functools.partial(Survey.of, self._reader), self.dataset.ranges)
        if training and not self.axis.zone and self.survey.offsets - {np.inf}:
            raise without_a_zone("the times have")
        if not data.series.timezone:
            self._check_offsets()
        self.survey.refuse_stray_times(self.axis, self.dataset.place)
        self.extents = [extent for _, extent in sorted(self.survey.extents.items())]
        if not any(extent.readings for extent in self.extents):
            raise InputError(f"{self.dataset.name} holds no reading; every value is a gap")
        self._check_keys()

    def period_from(self, text: str, setting: str) -> int:
        """Returns the first period at or after a time that the user typed."""
        return self.axis.first_period_from(one_time(text, self._times.style, setting))

    def opening(self) -> dict[str, list[float]]:
        """Returns the first readings of a few of the columns."""
        names, batch = self.dataset.ranges[0].convert.request.numbers, next(self.dataset.batches())
        first = np.nan_to_num(batch.numbers[:256, :4]).T.tolist()
        return dict(zip(names, first, strict=False))

    def tiles(self, reach: tuple[int, int]) -> list[Tile]:
        """Takes a second pass, which sorts the readings into tiles."""
        if reach not in self._tiles:
            unit = 1 if self.spec.horizon else self.spec.history
            tiling = Tiling.of(self.extents, len(self.spec.values), reach, unit)
            write = functools.partial(spill, self._reader, self.context, tiling, self._scratch)
            self._tiles[reach] = self.sum_over(write, self.dataset.ranges).tiles(tiling)
        return self._tiles[reach]

    @contextmanager
    def naming_conflicts(self) -> Iterator[None]:
        """Turns the conflict that a tile finds into an error that names both lines."""
        try:
            yield
        except Conflict as conflict:
            first, second, period = conflict.args
            remedies = ["remove one of them"]
            if not self._reader.series.key:
                remedies.append("if they belong to different series, set data.series.key")
            if self.axis.frequency.step >= DAY:
                remedies.append("if another column has the time of day, add it to data.series.time")
            remedies.append("if the clocks went back then, set data.series.timezone")
            raise InputError(
                f"{self.dataset.place(first)} and {self.dataset.place(second)} give different "
                f"values for {self.axis.name(period)}; {'; '.join(remedies)}"
            ) from None

    def _reader_on(self, axis: Axis, rows_before: Mapping[int, int]) -> SeriesReader:
        numbers_beside = list(self.context.kinds.values()).count("number")
        return SeriesReader(self.data, self._times, axis, numbers_beside, rows_before)

    def _with(self, **changes: str) -> None:
        assert self.data.series
        self.data = self.data.changed(series=self.data.series.changed(**changes))

    def _settle_zone(self, columns: tuple[str, ...]) -> None:
        """Times that carry an offset need a zone, so the least of their offsets becomes one."""
        batch = next(self.dataset.batches())
        texts = time_columns.joined(self._times.style, columns, batch)
        offsets = self._times.read(texts, batch.place).offset
        if (offsets := np.unique(offsets[~np.isnan(offsets)])).size:
            self._with(timezone=clock.offset_name(offsets[0]))

    def _check_offsets(self) -> None:
        """With no zone given, the offsets of all the files have to suit the first ones'."""
        offsets, zone = self.survey.offsets, self._reader.series.timezone
        if len(offsets) > 1 and (np.inf in offsets or len(offsets) > _MOST_OFFSETS):
            fault = "lack an offset in some lines" if np.inf in offsets else "have many offsets"
            raise InputError(f"the times {fault}; mend them, or set data.series.timezone")
        if len(offsets) > 1:
            self.warnings.append(
                f"the times have several offsets, and days and hours are counted at {zone}; "
                "set data.series.timezone to follow the local clock"
            )

    def _check_keys(self) -> None:
        if spellings := sorted(", ".join(key) for key in self.survey.respelled):
            self.warnings.append(
                f"these spellings are taken for the same series: {describe(spellings)}"
            )
        padded = Counter(tuple(part.lstrip("0") for part in key) for key in self.survey.extents)
        if alike := sorted(", ".join(key) for key, count in padded.items() if count > 1):
            self.warnings.append(
                f"series that differ only in leading zeros are kept apart: {describe(alike)}"
            )

    def _settle_grid(self, stored: int | None) -> WindowSpec:
        """Reads the grid off the first readings. A stored phase stands if they fit it."""
        series = self.data.series
        assert series
        # With a step of 0, every reading of a row has the row's own time.
        reader = self._reader_on(Axis(series.zone, not self.data.horizon, Fixed(0)), {})
        numbers, times, known = list[np.ndarray](), list[np.ndarray](), dict[readings.Key, int]()
        for found in itertools.chain.from_iterable(map(reader.read, self.dataset.ranges)):
            positions = np.array([known.setdefault(key, len(known)) for key in found.keys])
            firsts = np.flatnonzero(np.diff(found.lines, prepend=-1))
            numbers.append(positions[found.series[firsts]])
            times.append(found.times[firsts])
            if sum(map(len, times)) >= _SAMPLE_READINGS or not series.time:
                break
        sample = np.concatenate(numbers), np.concatenate(times)
        if not series.every:
            self._with(every=durations.spelled(self._step_in(*sample)))
        axis = Axis.of(WindowSpec.of(self.data))
        if series.every and series.time and not series.across:
            with suppress(InputError):
                if len(sample[1]) > 20 and (step := step_of(*sample)) > axis.frequency.step:
                    self.warnings.append(
                        f"the readings come every {durations.spelled(step)}, so "
                        f"most of the grid of {series.every} is gaps"
                    )
        shown = reader.axis.on_the_clock(sample[1]) if axis.local else sample[1]
        phase = phase_of(shown, step := axis.frequency.step)
        if stored is not None and abs(Fixed(step, stored).offset(phase)) <= TOLERANCE * step:
            phase = stored
        return WindowSpec.of(self.data, phase)

    def _step_in(self, numbers: np.ndarray, times: np.ndarray) -> int:
        assert self.data.series
        names = expand(self.data.series.across)
        if (named := readings.clock_times(self.data.series)) is not None:
            return int(np.gcd.reduce(np.diff(named)))
        if not names:
            return step_of(numbers, times)
        # The readings are taken to fill the time between two rows. That is not plain of 25 hours
        # or 50 periods, which leave room for a long day, or of H07..H18, which skips the night.
        step, rest = divmod(step_of(numbers, times), len(names))
        begins_late = step > HOUR and re.search(r"[2-9]|1\d", names[0])
        if rest or step not in USUAL_STEPS or begins_late:
            raise InputError("the time between a row's readings is unclear; set data.series.every")
        return step

    def _rows_before(self) -> dict[int, int]:
        """With no time column, a row's time depends on how many rows all earlier ranges have."""
        if self.dataset.request.rows_are_steps and self.dataset.ranges[1:]:
            rows = self.sum_over(_count_rows, self.dataset.ranges)
            counts = (rows[part.number] for part in self.dataset.ranges)
            return dict(enumerate(itertools.accumulate(counts, initial=0)))
        return {}


def _count_rows(part: DataRange) -> Counter[int]:
    return Counter({part.number: sum(len(batch) for _, batch in part.batches())})
