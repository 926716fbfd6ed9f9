"""`window: day`: one row for each series and local day."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.core import clock
from densepack.core.durations import DAY, MINUTE
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.framings import splitting
from densepack.framings.base import Cutter, Cutting, SeriesFraming, SplitTimes, indexed
from densepack.framings.served import ServedWindows
from densepack.job.resolved import Job
from densepack.series.findings import Counts
from densepack.series.label_file import DayLabels
from densepack.series.panel import Panel
from densepack.series.stretches import Stretches, is_blank
from densepack.series.timescale import Timescale
from densepack.series.windows import Places
from densepack.settings.data import Split
from densepack.settings.packing import PackSpec
from densepack.tasks.base import Columns, observed_mean


class DayFraming(SeriesFraming):
    """A day that has no reading is left out."""

    def for_training(
        self,
        panel: Panel,
        job: Job,
        times: SplitTimes,
        served: ServedWindows | None,
        sum_over: SumOver,
    ) -> Cutting:
        data = job.data
        if times.first is not None:
            cutoff = times.first / self.spec.history
        elif data.split.by in ("date", "order"):
            cutoff = panel.days.cutoff(data.eval_fraction)
        else:
            cutoff = 1 - data.eval_fraction
        cutter = replace(self._labelling(panel, job), split=data.split, served=served)
        return replace(self._cutting(panel, cutter), cutoff=cutoff)

    def for_prediction(self, panel: Panel, first: int | None) -> Cutting:
        return self._of_whole_days(panel, DayCutter(spec=self.spec, catalog=panel.catalog))

    def for_scoring(self, panel: Panel, job: Job) -> Cutting:
        """Chooses the rows to predict, with their labels."""
        return self._of_whole_days(panel, self._labelling(panel, job))

    def _labelling(self, panel: Panel, job: Job) -> "DayCutter":
        data = job.data
        listed = DayLabels.read(data, panel.axis, job.task.has_classes) if data.label_file else None
        return DayCutter(spec=self.spec, catalog=panel.catalog, labels=data.labels, listed=listed)

    def _cutting(self, panel: Panel, cutter: "DayCutter") -> Cutting:
        if not cutter.listed:
            return Cutting([cutter])
        doubts = cutter.listed.doubts(panel.data.ids, (extent.key for extent in panel.catalog))
        return Cutting([cutter], warnings=doubts, notes=cutter.listed.notes)

    def _of_whole_days(self, panel: Panel, cutter: "DayCutter") -> Cutting:
        """Leaves the newest day out if its readings end well before those of earlier days.

        A shop closes early on Sundays, so the same weekday counts where there is one.
        """
        width = self.spec.history
        last = panel.of_lines.periods[-1]
        days, times = np.divmod(panel.timeline.times, width)
        ends = np.flatnonzero(np.diff(days))
        alike = ends[(last // width - days[ends]) % 7 == 0]
        closing_times = times[alike if alike.size else ends]
        usual = np.median(closing_times) if closing_times.size else width - 1
        if usual - last % width < Timescale.of(self.spec.frequency).least:
            return self._cutting(panel, cutter)
        cutting = self._cutting(panel, replace(cutter, unfinished=last // width))
        end = panel.axis.name(last)
        said = f"the readings end at {end}, so that day is not whole, and is left out"
        return replace(cutting, warnings=[*cutting.warnings, said])

    def index(self, rows: Rows) -> Columns:
        dates = clock.iso(rows.columns[examples.TIME]).astype("U10").astype(object)
        return indexed(super().index(rows), {"date": dates})

    def positions(self, pack: PackSpec) -> list[str]:
        step = self.spec.frequency.step
        end = 19 if step % MINUTE else 16
        return [time[11:end] for time in clock.iso(np.arange(pack.length) * step)] * pack.depth


@dataclass(frozen=True, kw_only=True)
class DayCutter(Cutter):
    """A row for each day that has a reading."""

    split: Split | None = None  # These two are for training.
    served: ServedWindows | None = None
    labels: tuple[str, ...] = ()
    listed: DayLabels | None = None
    unfinished: int | None = None  # The number of a day that gets no row.

    def cut(self, stretches: Stretches, own: range, counts: Counts) -> Iterator[Rows]:
        width = self.spec.history
        for position, one in enumerate(stretches):
            last = min(one.start + len(one.values) - 1, self.catalog.periods[-1])
            days = np.arange(one.start // width, last // width + 1)
            if not days.size:
                continue
            which = np.full(len(days), position)
            periods = days[:, None] * width + np.arange(width)
            values = stretches.take(which, periods).swapaxes(1, 2).reshape(len(days), -1)
            rows = self.described(Rows(values), stretches.series[which], days * DAY)
            for name, cells in stretches.beside.items():
                table = stretches.take(which, periods, cells)
                rows.columns[name] = self._of_the_day(name, table, one.series, days)
            rows.columns |= self.listed.columns(rows) if self.listed else {}
            if self.served:
                ends = Places(which, periods[:, -1])
                rows.columns[examples.SERVED] = self.served.cut(stretches, ends)
            if self.split:
                rows.columns[examples.SPLIT_KEY] = self._split_keys(rows, self.split)
            observed = ~np.isnan(values).all(axis=1)
            counts["no reading"] += int((~observed).sum())
            yield rows[observed & (days != self.unfinished)]

    def _of_the_day(
        self, name: str, table: np.ndarray, series: int, days: np.ndarray
    ) -> np.ndarray:
        """Returns a column's mean if it holds numbers, and else its first text, or the label."""
        blank = is_blank(table)
        if table.dtype != object and name not in self.labels:
            return observed_mean(table).astype(np.float32)
        first = table[np.arange(len(table)), blank.argmin(axis=1)]
        if name in self.labels and (varies := ~blank & (table != first[:, None])).any():
            day = int(varies.any(axis=1).argmax())
            date = clock.iso(days[[day]] * DAY)[0][:10]
            raise InputError(
                f"the label {name} is both {first[day]!r} and {table[varies][0]!r} on "
                f"{', '.join([date, *self.catalog[series].key])}; "
                "with window: day it must be the same all day"
            )
        return first

    def _split_keys(self, rows: Rows, split: Split) -> np.ndarray:
        if split.by == "group":
            return splitting.by_group(pa.array(rows.columns[split.column], pa.string()))
        by_hash = split.by == "hash"
        return splitting.by_hash(rows.values) if by_hash else rows.columns[examples.TIME] / DAY
