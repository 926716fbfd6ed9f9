"""The ingest of readings in time, in which each window of a series is a row to learn from."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import DateStyle
from densepack.core import clock
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.ingest import labels, split
from densepack.ingest.base import Ingest, Store
from densepack.ingest.profile import DataProfile
from densepack.job.requested import Settings
from densepack.job.resolved import Job
from densepack.reading import numbers, resolve
from densepack.reading.context import Context
from densepack.reading.request import BATCH_CELLS, Request
from densepack.series import days, windows
from densepack.series.axis import Axis
from densepack.series.label_file import DayLabels
from densepack.series.source import SeriesSource
from densepack.series.survey import Extent
from densepack.series.tiles import Stretch, Tile
from densepack.settings.series import Window


class SeriesIngest(Ingest):
    """Surveys the series when it is opened, and cuts them tile by tile when it is run."""

    def __init__(self, settings: Settings, keep: Sequence[str], sum_over: SumOver) -> None:
        path = settings.data.paths["path"]
        data = resolve.with_columns(settings.data, path)
        assert data.series
        super().__init__(Job.resolved(settings), keep, sum_over)
        own = (*data.ids, data.series.time_feature)
        kinds = {name: kind for name, kind in self._kinds().items() if name not in own}
        kinds = {name: kind for name, kind in kinds.items() if name not in data.labels}
        kinds |= {} if data.horizon or data.label_file else labels.kinds(self.job)
        context = Context.of(kinds, dict.fromkeys(kinds, DateStyle(format=data.date_format)))
        self._source = source = SeriesSource(data, path, Request.of(data), context, {}, sum_over)
        self.job = self.job.changed(data=source.data)
        self.dataset, self.dates, self.warnings = source.dataset, source.dates, source.warnings

    def run(self, store: Store | None, scratch: str) -> DataProfile:
        source, window = self._source, self.job.data.window
        cutter = self._forecasts(window) if isinstance(window, Window) else self._days()
        read = functools.partial(_read_tile, cutter, store)
        with source.naming_conflicts():
            profile = self._sum_over(read, source.tiles(cutter.reach, scratch))
        profile.counts["empty rows"] = source.survey.empty_rows
        if isinstance(window, Window):
            lengths = (extent.last - extent.first + 1 for extent in source.extents)
            profile.counts["short series"] = sum(
                n < window.history + window.horizon for n in lengths
            )
        return profile

    def describe(self) -> list[str]:
        series, axis = self.job.data.series, self._source.axis
        assert series
        extents = [extent for extent in self._source.extents if extent.readings]
        slots = sum(extent.last - extent.first + 1 for extent in extents)
        absent = max(0, slots - sum(extent.readings for extent in extents))
        first, last = min(e.first for e in extents), max(e.last for e in extents)
        return [
            f"Series:  {len(extents):,}, with the values {', '.join(series.channels)}",
            f"Grid:    every {series.every}, from {axis.name(first)} to {axis.name(last)}",
            f"Absent:  {absent:,} of {slots:,} readings ({absent / slots:.2%})",
        ]

    def _forecasts(self, window: Window) -> "_Forecasts":
        source, data = self._source, self.job.data
        first, last = min(e.first for e in source.extents), max(e.last for e in source.extents)
        slot = source.survey.slots.cutoff(data.eval_fraction)
        slot = source.slot_from(data.split.at, "data.split.at") if data.split.at else slot
        if not first < slot <= last:
            raise InputError(
                f"the split must lie within the readings, which run from {source.axis.name(first)} "
                f"to {source.axis.name(last)}; set data.split.at"
            )
        origins = windows.split_at(int(slot), source.extents, data, window, source.axis.step)
        self.notes.append(
            f"the eval windows predict the readings from {source.axis.name(int(slot))} on"
        )
        self.notes += [
            f"the data is long, so one {name} window in {chosen.stride} is used; "
            "data.window.stride chooses another stride"
            for name, chosen in origins.items()
            if chosen.staggered and chosen.stride > 1
        ]
        seasons = windows.seasons_within(last - first + 1, source.axis.step)
        cutter = windows.Cutter(data, window, source.axis, seasons)
        return _Forecasts(self.job, source.axis, source.extents, cutter.reach, cutter, origins)

    def _days(self) -> "_Days":
        source, data = self._source, self.job.data
        cutoff = 1 - data.eval_fraction
        if data.split.at:
            slot = source.slot_from(data.split.at, "data.split.at")
            cutoff = float(slot * source.axis.step)
        elif data.split.by in ("date", "order"):
            cutoff = source.survey.days.cutoff(data.eval_fraction) * clock.DAY
        listed = DayLabels.read(data, source.axis) if data.label_file else None
        if listed:
            self.notes += listed.notes
            self.warnings += listed.doubts(data.ids, source.survey.extents)
        return _Days(self.job, source.axis, source.extents, (0, 0), cutoff, listed)


@dataclass(frozen=True)
class _Cutting:
    job: Job
    axis: Axis
    extents: list[Extent]
    reach: tuple[int, int]

    def rows(self, stretch: Stretch, tile: Tile, found: DataProfile) -> Iterator[tuple[str, Rows]]:
        """Yields rows after the name of their split, and counts in `found` what is left out."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Forecasts(_Cutting):
    cutter: windows.Cutter
    origins: dict[str, windows.Origins]

    def rows(self, stretch: Stretch, tile: Tile, found: DataProfile) -> Iterator[tuple[str, Rows]]:
        extent = self.extents[stretch.series]
        for name, origins in self.origins.items():
            own = windows.within(origins.of(extent, stretch.series, self.cutter.window), tile.slots)
            for rows in self.cutter.cut(stretch, extent.key, own, True, found.counts):
                yield name, rows


@dataclass(frozen=True)
class _Days(_Cutting):
    cutoff: float
    listed: DayLabels | None

    def rows(self, stretch: Stretch, tile: Tile, found: DataProfile) -> Iterator[tuple[str, Rows]]:
        data, key = self.job.data, self.extents[stretch.series].key
        assert data.series
        rows = days.cut(stretch, key, data.series, self.axis, data.labels, found.counts)
        dates = rows.columns[data.series.time_feature]
        for name, cells in self.listed.columns(rows).items() if self.listed else ():
            rows.columns[name] = cells if self.job.task.has_classes else _numbers(cells, name)
        chosen, more = labels.labelled(rows, self.job, None, lambda day: dates[day][:10])
        found.counts.update(more.counts)
        found.spellings |= more.spellings
        found.problems += more.problems
        rows = rows[chosen]
        if data.split.by == "hash":
            keys = split.by_hash(rows.values)
        elif data.split.by == "group":
            keys = split.by_group(pa.array(rows.columns[str(data.split.column)], pa.string()))
        else:
            keys = rows.columns[examples.TIME]
        yield from split.divided(rows, keys >= self.cutoff).items()


def _numbers(cells: np.ndarray, name: str) -> np.ndarray:
    values, unread = numbers.parse(pa.array(cells, pa.string()), numbers.Marks(), Request().words)
    if unread.any():
        raise InputError(f"data.labels: the label {name} is {cells[unread][0]!r}, not a number")
    return values.astype(np.float32)


def _read_tile(cutting: _Cutting, store: Store | None, tile: Tile) -> DataProfile:
    found, parts = DataProfile(), list[DataProfile]()
    waiting: dict[str, list[Rows]] = {}
    cells: dict[str, int] = {}

    def flush(name: str) -> None:
        rows, cells[name] = Rows.joined(waiting.pop(name)), 0
        parts.append(DataProfile.of(name, rows, cutting.job))
        if store:
            store(name, f"{tile.number:05}-{len(parts):05}", rows)

    for stretch in tile.stretches(cutting.axis.step):
        found.counts["repeats"] += stretch.repeats
        found.counts["skipped hour"] += _lacks_the_skipped_hour(stretch, cutting.axis)
        for name, rows in cutting.rows(stretch, tile, found):
            waiting.setdefault(name, []).append(rows)
            cells[name] = cells.get(name, 0) + rows.values.size + 50 * len(rows)
            if cells[name] >= BATCH_CELLS:
                flush(name)
    for name in list(waiting):
        flush(name)
    return sum(parts, found)


def _lacks_the_skipped_hour(stretch: Stretch, axis: Axis) -> bool:
    """Whether exactly one hour of lines is absent, early on a Sunday in spring."""
    if axis.zone or clock.HOUR % axis.step:
        return False
    lines = np.flatnonzero(stretch.has_line)
    starts = lines[:-1][np.diff(lines) == clock.HOUR // axis.step + 1] + 1
    times = axis.times(stretch.start + starts)
    sunday, month = (
        times // clock.DAY % 7 == 3,
        times.astype("M8[ms]").astype("M8[M]").astype(int) % 12,
    )
    early = np.isin(times % clock.DAY / clock.HOUR, (0, 1, 2, 3))
    return bool((sunday & early & np.isin(month + 1, (3, 4, 9, 10))).any())
