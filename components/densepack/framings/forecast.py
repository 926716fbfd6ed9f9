"""A forecast's framing: one row for each series and origin."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from densepack.artifacts import examples, pretrained
from densepack.artifacts.examples import Rows
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.core.parallel import SumOver
from densepack.framings.base import Cutting, SeriesFraming, SplitTimes, indexed
from densepack.framings.origins import (
    LatestOrigins,
    Origins,
    SharedOrigins,
    StridedOrigins,
    SummedOrigins,
)
from densepack.framings.served import ServedWindows
from densepack.framings.window_cutter import Scoring, WindowCutter
from densepack.job.resolved import Job
from densepack.series import cataloguing
from densepack.series.axis import Axis
from densepack.series.catalog import Extent
from densepack.series.health import HealthCheck
from densepack.series.panel import Panel, PanelPart
from densepack.series.stretches import NEVER
from densepack.settings.packing import PackSpec
from densepack.tasks.base import Columns

# Unless `stride` is set, each split takes at most so many windows and readings.
MOST_WINDOWS = 400_000
MOST_CELLS = 1 << 26
_NO_WHOLE_WINDOW = (
    "the training period is shorter than a window, so its windows are padded with gaps"
)


class ForecastFraming(SeriesFraming):
    """A training window's targets all lie before the split, and an eval window's all from it on."""

    unit = "Windows"

    def for_training(
        self,
        panel: Panel,
        job: Job,
        times: SplitTimes,
        served: ServedWindows | None,
        sum_over: SumOver,
    ) -> Cutting:
        spec = self.spec
        split = _first_eval_period(panel, times)
        warnings = _on_padding(e for e in panel.catalog if spec.is_short(e.length))
        notes = [f"the eval windows predict the readings from {panel.axis.name(split)} on"]
        training = StridedOrigins(spec, panel.catalog, last=split - spec.horizon - 1)
        if not training.count():
            training = replace(training, pads_every_series=True)
            warnings = warnings or [_NO_WHOLE_WINDOW]
        if job.model.pretrained and not training.count():  # That needs no whole horizon to learn.
            training = replace(training, last=split - 2)
        evaluation = StridedOrigins(spec, panel.catalog, split - 1, times.end - spec.horizon - 1)
        scoring = Scoring(self._seasons(panel), HealthCheck.of(panel), served)
        cutters = []
        for name, origins, scored in ("train", training, None), ("eval", evaluation, scoring):
            most = (
                pretrained.most_windows(spec) if job.model.pretrained and scored else MOST_WINDOWS
            )
            stride = job.data.stride or self._stride(panel, origins, most, sum_over)
            origins = replace(origins, stride=stride, is_staggered=not job.data.stride)
            chosen: Origins = origins
            if scored and panel.hierarchy:
                last = min(origins.last, panel.periods[-1] - spec.horizon)
                chosen = SummedOrigins(spec, range(origins.first, last + 1, stride))
            cutters.append(
                replace(
                    self._cutter(panel, chosen, scored),
                    keeps_origins_whole=False,
                    end=NEVER if scored else split,
                )
            )
            if stride > 1 and not job.data.stride:
                cause = (
                    "the data is long" if most == MOST_WINDOWS else "the pretrained model is slow"
                )
                notes.append(
                    f"{cause}, so one {name} window in {stride} is used; "
                    "data.window.stride chooses another stride"
                )
        return Cutting(
            cutters=cutters,
            cutoff=split - 1,
            trained_until=panel.axis.name(split),
            warnings=warnings,
            notes=notes,
        )

    def for_prediction(self, panel: Panel, first: int | None) -> Cutting:
        spec = self.spec
        catalog = panel.catalog
        if first is not None:
            origins: Origins = StridedOrigins(spec, catalog, first - 1, needs_targets=False)
            if panel.hierarchy:
                wanted = range(first - 1, panel.periods.stop - spec.horizon)
                origins = SummedOrigins(spec, wanted, len(panel.hierarchy.parts))
            warnings = _on_padding(extent for extent in catalog if spec.is_short(extent.length))
            return Cutting([self._cutter(panel, origins)], warnings=warnings)
        ends = cataloguing.latest_origins(catalog, panel.series, panel.at)
        now = max(panel.periods[-1], *ends)
        origins = LatestOrigins(spec, ends)
        if panel.hierarchy:
            origins = SummedOrigins(spec, range(ends[0], ends[0] + 1), len(panel.hierarchy.parts))
        cutter = replace(self._cutter(panel, origins), now=now)
        pairs = zip(catalog, ends, strict=True)
        padded = (e for e, end in pairs if spec.is_short(end + spec.horizon + 1 - e.first))
        return Cutting([cutter], warnings=_on_padding(padded) + _on_stopped_series(panel, now))

    def at_origins(
        self, panel: Panel, origins: np.ndarray, check: HealthCheck | None = None
    ) -> WindowCutter:
        """Returns the cutter of the windows at some origins, whatever readings they have.

        With a `check` that knows the outliers, the windows hold all that it takes to score them.
        """
        scoring = Scoring(self._seasons(panel), check) if check else None
        return self._cutter(panel, SharedOrigins(origins), scoring)

    def index(self, rows: Rows) -> Columns:
        axis = Axis.of(self.spec)
        horizon = self.spec.horizon
        times = rows.columns[examples.TIME]
        ahead = axis.frequency.periods(times)[:, None] + np.arange(1, horizon + 1)
        keys = {name: cells.repeat(horizon) for name, cells in super().index(rows).items()}
        origin = axis.iso(times).repeat(horizon)
        time = axis.iso(axis.frequency.times(ahead.ravel()))
        return indexed(keys, {"origin": origin, "time": time})

    def key_columns(self, *others: str) -> list[str]:
        """Returns what the output calls the keys, when it has some other columns too."""
        keys = dict.fromkeys(self.spec.keys, np.empty(0))
        results = dict.fromkeys(("origin", "time", *others), np.empty(0))
        return list(indexed(keys, results))[: len(keys)]

    def positions(self, pack: PackSpec) -> list[str]:
        ages = map(self.spec.frequency.span, range(pack.length - 1, 0, -1))
        return [*(f"-{age}" for age in ages), "now"] * pack.depth

    def _cutter(
        self, panel: Panel, origins: Origins, scoring: Scoring | None = None
    ) -> WindowCutter:
        return WindowCutter(
            spec=self.spec,
            catalog=panel.catalog,
            origins=origins,
            covariates=panel.covariates,
            scoring=scoring,
            keeps_origins_whole=bool(panel.hierarchy),
        )

    def _seasons(self, panel: Panel) -> dict[str, int]:
        """Returns those that the data is long enough to repeat."""
        lengths = self.spec.frequency.seasons
        return {name: length for name, length in lengths.items() if length < len(panel.periods)}

    def _stride(self, panel: Panel, origins: StridedOrigins, most: int, sum_over: SumOver) -> int:
        spec = self.spec
        cells = spec.history * spec.depth + spec.horizon * len(spec.targets)
        most = max(1, min(most, MOST_CELLS // cells))
        count = origins.count()
        readings = sum(extent.readings for extent in panel.catalog)
        periods = sum(extent.length for extent in panel.catalog)
        if count > most and readings < 0.9 * periods:
            # Time in which nothing was read gives no windows, so the real ones have to be counted.
            parts = panel.parts((spec.history, spec.horizon))
            count = sum_over(functools.partial(_count, origins), parts)
        stride = max(1, math.ceil(count / most))
        # A stride that shares a factor with a season would see the same hours again and again.
        while math.gcd(stride, math.prod(spec.frequency.seasons.values())) > 1:
            stride += 1
        return stride


def _first_eval_period(panel: Panel, times: SplitTimes) -> int:
    period = times.first_in(panel)
    first = panel.periods[0]
    last = panel.periods[-1]
    if not first < period <= last:
        raise InputError(
            f"the split must lie within the readings, which run from {panel.axis.name(first)} "
            f"to {panel.axis.name(last)}; set data.split.at"
        )
    return int(period)


def _count(origins: Origins, part: PanelPart) -> int:
    return len(origins.among(part.load(), part.periods, Counter()).origins)


def _on_padding(extents: Iterable[Extent]) -> list[str]:
    names = [extent.name for extent in extents if extent.readings]
    text = f"{len(names):,} series are shorter than a window, and are padded with gaps"
    return [f"{text}: {describe(names)}"] if names else []


def _on_stopped_series(panel: Panel, now: int) -> list[str]:
    name = panel.axis.name
    stopped = [
        f"{extent.name} (last reading: {name(extent.last) if extent.readings else 'none'})"
        for extent in panel.catalog
        if extent.last < now
    ]
    if not stopped:
        return []
    return [
        f"{len(stopped):,} series stop before {name(now)}, so their forecasts are for the "
        f"past, rest on gaps or are left out: {describe(stopped)}"
    ]
