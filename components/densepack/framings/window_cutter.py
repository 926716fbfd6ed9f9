"""Cuts a forecast's rows out of a panel."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.windows import Windows
from densepack.core.durations import HOUR
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.framings.base import Cutter
from densepack.framings.origins import Origins
from densepack.framings.served import ServedWindows
from densepack.reading.request import BATCH_CELLS
from densepack.series import windows
from densepack.series.covariates import Covariates
from densepack.series.findings import Counts
from densepack.series.health import HealthCheck
from densepack.series.panel import Reach
from densepack.series.stretches import NEVER, Stretches
from densepack.series.windows import Places


@dataclass(frozen=True)
class Scoring:
    """What windows hold if they are to be scored, beside their history and their targets."""

    seasons: Mapping[str, int]  # Those that the naive baselines repeat, with their lengths.
    check: HealthCheck  # It knows which readings are outliers.
    served: ServedWindows | None = None  # The served model's inputs, if it takes others.


@dataclass(frozen=True, kw_only=True)
class WindowCutter(Cutter):
    """A row for each chosen window."""

    origins: Origins
    covariates: Covariates | None
    scoring: Scoring | None = None
    keeps_origins_whole: bool = False  # Whether all the windows of an origin come in one batch.
    end: int = NEVER  # Targets from this period on are gaps.
    now: int | None = None  # For forecasts of the future, the period of the newest reading of all.

    @property
    def reach(self) -> Reach:
        before = [self.spec.history]
        if self.scoring:
            before += self.scoring.seasons.values()
        if self.scoring and self.scoring.served:
            before.append(self.scoring.served.spec.history)
        an_hour = HOUR // self.spec.frequency.step if self.spec.timezone else 0
        return max(before) + an_hour, self.spec.horizon

    def cut(self, stretches: Stretches, own: range, counts: Counts) -> Iterator[Rows]:
        return self.at(stretches, self.origins.among(stretches, own, counts), counts)

    def at(self, stretches: Stretches, places: Places, counts: Counts) -> Iterator[Rows]:
        """Yields the windows at some places."""
        spec = self.spec
        meets_outlier = np.zeros(len(places.origins), bool)
        if self.scoring:
            fences = self.scoring.check.fences
            meets_outlier = windows.meet_outliers(stretches, spec, places, self._seasons, fences)
        for batch in self._batches(places.origins):
            yield self._rows(stretches, places.only(batch), meets_outlier[batch], counts)

    def _batches(self, origins: np.ndarray) -> Iterator[slice | np.ndarray]:
        spec = self.spec
        size = max(1, BATCH_CELLS // ((spec.history + 3 * spec.horizon) * spec.depth))
        if not self.keeps_origins_whole:
            return (slice(start, start + size) for start in range(0, len(origins), size))
        batches = np.unique(origins, return_inverse=True)[1] // max(1, size // len(self.catalog))
        return (batches == number for number in np.unique(batches))

    @property
    def _seasons(self) -> Mapping[str, int]:
        return self.scoring.seasons if self.scoring else {}

    def _rows(
        self, stretches: Stretches, places: Places, meets_outlier: np.ndarray, counts: Counts
    ) -> Rows:
        batch = windows.cut(stretches, self.spec, places, self._seasons, self.covariates)
        batch.targets[places.origins[:, None] + np.arange(1, self.spec.horizon + 1) >= self.end] = (
            np.nan
        )
        series = stretches.series[places.which]
        firsts = np.array([self.catalog[number].first for number in stretches.series.tolist()])
        ages = places.origins + 1 - firsts[places.which]
        if self.now is not None:
            self._check_the_latest(batch, series, ages, self.now, counts)
        rows = batch.as_rows(self.spec)
        rows.columns[examples.SPLIT_KEY] = places.origins.astype(float)
        rows.columns[examples.AGE] = ages
        if self.scoring or self.keeps_origins_whole:
            rows.columns[examples.SERIES] = series
        if self.scoring:
            rows.columns[examples.OUTLIER] = meets_outlier.astype(int)
        if self.scoring and self.scoring.served:
            rows.columns[examples.SERVED] = self.scoring.served.cut(stretches, places)
        return self.described(rows, series, self.spec.frequency.times(places.origins))

    def _check_the_latest(
        self, batch: Windows, series: np.ndarray, ages: np.ndarray, now: int, counts: Counts
    ) -> None:
        """A series that is short or has stopped is warned of already, and holds up no other."""
        spec = self.spec
        gaps = np.isnan(batch.history[:, :, -spec.min_history :])
        is_sparse = (gaps[:, spec.target_channels].mean(axis=2) > 0.5).any(axis=1)
        counts["sparse history"] += np.count_nonzero(is_sparse & (ages >= spec.min_history))
        unknown = gaps[:, len(spec.values) :, -spec.horizon :]
        for window in np.flatnonzero(unknown.any(axis=(1, 2))):
            extent = self.catalog[series[window]]
            blank = itertools.compress(spec.ahead, unknown[window].all(axis=1))
            names = list(dict.fromkeys(name.partition("=")[0] for name in blank))
            if names and extent.last == now:
                raise InputError(
                    f"the known column {describe(names)} has nothing for the {spec.horizon} steps "
                    f"of {extent.name} from {self.axis.name(now + 1)}; "
                    "add lines for them with blank readings, or give those with --future"
                )
            counts["partly known"] += 1
