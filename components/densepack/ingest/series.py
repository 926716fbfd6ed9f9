"""The ingest of readings in time, in which each window or day of a series is a row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from densepack import framings
from densepack.artifacts import pretrained
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import DateStyle, IngestRecord
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import MAX_COLUMNS, describe, expand, fold
from densepack.framings import splitting
from densepack.framings.base import Cutting, SplitTimes
from densepack.framings.forecast import MOST_CELLS, MOST_WINDOWS
from densepack.framings.served import Served, ServedWindows
from densepack.ingest import advice, labels
from densepack.ingest.base import Ingest, Sink
from densepack.ingest.profile import DataProfile
from densepack.job.requested import Settings
from densepack.job.resolved import Job
from densepack.reading import resolve
from densepack.reading.context import Context, kinds_of_kept
from densepack.reading.request import BATCH_CELLS, Request
from densepack.series.findings import Counts
from densepack.series.health import HealthCheck
from densepack.series.holidays import Holidays, years_of
from densepack.series.loading import read_panel
from densepack.series.panel import Panel, PanelPart
from densepack.series.series_files import SeriesFiles
from densepack.series.stretches import NEVER, Stretches
from densepack.settings.data import Data
from densepack.settings.series import Window

_FEWEST_RISES = 30
_CELLS_BESIDE_A_ROW = 50  # Its other columns take about as much memory.


class SeriesIngest(Ingest):
    """Reads the panel when it is opened, and cuts it part by part when it is run."""

    def __init__(
        self,
        settings: Settings,
        keep: Sequence[str],
        workspace: Workspace,
        served: Served | None = None,
    ) -> None:
        super().__init__(Job.resolved(settings), keep, workspace.sum_over, served)
        data = _with_known_kinds(settings.data)
        context = self._context(data)
        self._check_served()
        self._files = SeriesFiles.open(data, data.paths, Request.of(data), context, self._sum_over)
        loaded = read_panel(self._files, workspace)
        self.panel = loaded.panel
        if settings.model.pretrained:
            self.panel = self._with_whole_histories(self.panel)
        self._contents = loaded.contents
        self.job = self.job.changed(data=self.panel.data, window=self.panel.spec)
        if self._served and self._served.other_job(self.job):  # Only now is the step known.
            self._served = None
        self.dataset = self._files.dataset
        self.dates = self._files.dates
        self.store_keys = loaded.store_keys
        self.warnings += loaded.warnings
        self.notes += loaded.notes

    def run(self, sink: Sink | None) -> DataProfile:
        panel = self.panel
        served = ServedWindows.of(self._served, panel) if self._served else None
        framing = framings.of_series(panel.spec)
        cutting = framing.for_training(panel, self.job, self.split_times(), served, self._sum_over)
        check = HealthCheck.of(panel)
        reader = _PartReader(self.job, self.dataset.decimal, cutting, check, self._storing(sink))
        profile = self._sum_over(reader, panel.parts(cutting.reach))
        profile.findings = check.completed(profile.findings)
        profile.counts.update(panel.counts)
        profile.counts["empty rows"] = self._contents.empty_rows
        self.warnings += cutting.warnings
        self.notes += cutting.notes
        self._trained_until = cutting.trained_until
        self._health = check.health(profile.findings)
        return profile

    def record(self, profile: DataProfile) -> IngestRecord:
        record = super().record(profile)
        record.window = self.panel.spec
        record.trained_until = self._trained_until
        record.health = self._health
        record.closed = advice.closed_periods(self.panel)
        running_totals = advice.on_running_totals(profile.counts, self.panel.axis.aggregates)
        record.notes += running_totals
        if record.closed:
            remedy = "; if no line means that nothing happened, set data.series.absent: 0"
            record.notes.append(
                f"{len(record.closed)} periods of each day never have a reading, so they get no "
                "forecast" + remedy * (not running_totals)
            )
        if self.panel.spec.horizon and "train" in profile.targets:
            zeros = profile.counts["zero targets", "train"]
            record.mostly_zero = bool(2 * zeros > profile.targets["train"].count.sum())
        if self.panel.hierarchy:
            record.parts = list(self.panel.hierarchy.parts)
            record.notes.append(
                f"{len(self.panel.hierarchy.totals):,} totals are forecast too; means add up and "
                "medians do not, so the default loss is mse"
            )
        elif record.mostly_zero:
            record.notes.append(
                "most readings are 0, and so is their median; the default loss is therefore mse, "
                "which forecasts their mean"
            )
        if place := self.panel.series.holidays:
            holidays = Holidays.of(place)
            periods = self.panel.periods
            years = years_of(*map(self.panel.axis.frequency.times, (periods[0], periods[-1])))
            record.holidays = holidays.to_store(years)
            record.warnings += holidays.warnings(years)
        if self.dataset.request.rows_are_steps:
            record.opening = self._files.opening()
        return record

    def describe(self, profile: DataProfile) -> list[str]:
        spec = self.panel.spec
        first = self.panel.axis.name(self.panel.periods[0])
        last = self.panel.axis.name(self.panel.periods[-1])
        extents = [extent for extent in self.panel.catalog if extent.readings]
        periods = sum(self.panel.periods.stop - extent.first for extent in extents)
        absent = periods - profile.counts["observed"]
        return [
            f"Series:  {len(extents):,}, with the values {', '.join(spec.values)}",
            f"Grid:    every {spec.every}, from {first} to {last}",
            f"Absent:  {absent:,} of {periods:,} readings ({absent / periods:.2%})",
        ]

    def split_times(self) -> SplitTimes:
        """Returns what the settings say of the eval period."""
        split = self.job.data.split
        end = self._files.period_from(split.until, "data.split.until") if split.until else NEVER
        groups = self._contents.groups
        if "eval" not in groups:
            first = self._files.period_from(split.at, "data.split.at") if split.at else None
            return SplitTimes(first, end)
        last = groups["train"].last
        first = groups["eval"].first
        if first < last + (not self.panel.axis.aggregates):
            name = self.panel.axis.name
            raise InputError(
                f"data.eval starts at {name(first)}, and data.train goes on until {name(last)}. "
                "Series are split at one time, so give all the files as data.path, and set "
                "data.split.at"
            )
        return SplitTimes(first, end)

    def _with_whole_histories(self, panel: Panel) -> Panel:
        """Lengthens the windows, as far as that costs the other forecasters none of theirs."""
        spec = panel.spec
        lengths = [extent.length for extent in panel.catalog]
        room = 1 << max(lengths).bit_length()  # The series go on growing after the push.
        longest = min(room, pretrained.MOST_HISTORY, MAX_COLUMNS // spec.depth)
        windows = min(MOST_WINDOWS, sum(lengths) // (panel.data.stride or 1))
        history = max(spec.history, min(longest, MOST_CELLS // (max(1, windows) * spec.depth)))
        if history < min(longest, max(lengths)):
            self.notes.append(
                f"the data is long, so the pretrained model gets {history:,} readings of each "
                "series; a longer data.window.history gives it more"
            )
        window = panel.data.window
        assert isinstance(window, Window)
        data = panel.data.changed(window=window.changed(history=history, min_history=window.whole))
        return panel.with_windows(data)

    def _context(self, data: Data) -> Context:
        """Returns how the columns beside the readings are read."""
        assert data.series
        own = (*data.ids, data.series.time_feature, *data.labels)
        kinds = {name: kind for name, kind in self._kinds().items() if name not in own}
        kinds |= data.series.known_kinds
        if not data.horizon and not data.label_file:
            kinds |= labels.kinds(self.job)
        kinds = self._with_served_columns(kinds)
        return Context.of(kinds, dict.fromkeys(kinds, DateStyle(format=data.date_format)))

    def _check_served(self) -> None:
        """Raises unless the served model's further columns can be read beside the readings."""
        series = self.job.data.series
        if not (self._served and series):
            return
        if not self._served.window:
            raise InputError("it does not say how its windows were cut")
        further = set(self._for_served)
        if further and "all" in map(fold, series.each):
            raise InputError(f"each: all takes its column {describe(sorted(further))} for a series")
        values = sorted(further.intersection(self._served.window.values))
        if values and (series.aggregate or series.absent is not None):
            raise InputError(f"aggregate and absent do not apply to its value {describe(values)}")


def _with_known_kinds(data: Data) -> Data:
    """Spells out the columns, and marks those of the known ones that hold no numbers."""
    path = next(iter(data.paths.values()))
    data = resolve.with_columns(data, path)
    assert data.series
    kinds = kinds_of_kept(expand(data.series.known), data, path, may_be_codes=False)
    categories = {name: () for name, kind in kinds.items() if kind == "category"}
    if not categories:
        return data
    return data.changed(series=data.series.changed(categories=categories | data.series.categories))


@dataclass(frozen=True)
class _PartReader:
    """Examines and cuts one part of the panel, and stores its rows. It runs on a worker."""

    job: Job
    decimal: str | None
    cutting: Cutting
    check: HealthCheck
    sink: Sink | None

    def __call__(self, part: PanelPart) -> DataProfile:
        stretches = part.load()
        profile = DataProfile(findings=self.check.examine(stretches, part.periods))
        assert self.job.window
        has_reading = stretches.observed(self.job.window.target_channels)
        is_own = stretches.within(part.periods.start, part.periods.stop)
        profile.counts["observed"] = np.count_nonzero(has_reading & is_own)

        profile.counts.update(self._rising(stretches))

        stored = list[DataProfile]()
        waiting = defaultdict[str, list[Rows]](list)
        cells = defaultdict[str, int](int)

        def flush(split: str) -> None:
            rows = Rows.joined(waiting.pop(split))
            cells[split] = 0
            stored.append(DataProfile.of(split, rows, self.job))
            if self.sink:
                self.sink(split, f"{part.number:05}-{len(stored):05}", rows)

        for rows in self.cutting.rows(stretches, part.periods, profile.counts):
            rows = self._labelled(rows, profile)
            sides = splitting.divided(rows, self.cutting.cutoff, self.job.data.split.by)
            for split, side in sides.items():
                waiting[split].append(side)
                cells[split] += side.values.size + _CELLS_BESIDE_A_ROW * len(side)
                if cells[split] >= BATCH_CELLS:
                    flush(split)
        for split in list(waiting):
            flush(split)
        return sum(stored, DataProfile()) + profile

    def _rising(self, stretches: Stretches) -> Counts:
        """Counts, by column, how many more series look like running totals than do not."""
        assert self.job.data.series
        counts = Counts()
        for stretch in stretches:
            columns = self.job.data.series.columns_of(self.check.catalog[stretch.series].key)
            for column, values in zip(columns, stretch.values.T, strict=True):
                rises = np.diff(values[~np.isnan(values)])
                if len(rises) >= _FEWEST_RISES and rises.any():
                    is_rising = (rises < 0).mean() < 0.01 and (rises > 0).mean() > 0.25
                    counts["rising", column] += 1 if is_rising else -1
        return counts

    def _labelled(self, rows: Rows, profile: DataProfile) -> Rows:
        assert self.job.window
        times = rows.columns[self.job.window.time]
        chosen, found = labels.labelled(rows, self.job, self.decimal, lambda row: times[row][:10])
        profile.counts.update(found.counts)
        profile.spellings |= found.spellings
        profile.problems += found.problems
        return rows if chosen.all() else rows[chosen]
