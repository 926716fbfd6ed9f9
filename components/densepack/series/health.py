"""Examines each series as its parts go by, and sums up the dataset's health."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from densepack.artifacts import migrations
from densepack.artifacts.health import Episode, Health, Norm, Trace
from densepack.core import gaps, outliers, series_names, spelling
from densepack.series import faults
from densepack.series.axis import Axis
from densepack.series.catalog import Catalog, Extent
from densepack.series.faults import Fault, Timescale
from densepack.series.findings import Findings, GapMarker, Outliers
from densepack.series.panel import Panel
from densepack.series.stretches import Stretch, Stretches, overlap

_BINS = 400
_MARKERS = {float(np.float32(marker)): marker for marker in gaps.MARKERS}
_MOST_TRACED = 2000
_MOST_SHOWN = 8
_LATEST_EPISODES = 3
_time_of = lru_cache(4096)(Axis.name)  # Thousands of series may fail at the same time.


class Broken(NamedTuple):
    """An episode, after the numbers of its series and of its value."""

    series: int
    value: int
    episode: Episode


class _Column(NamedTuple):
    """One value of one series, over some periods."""

    name: str
    start: int
    values: np.ndarray


@dataclass(frozen=True)
class HealthCheck:
    """It can be sent to a worker."""

    axis: Axis
    catalog: Catalog
    values: tuple[str, ...]
    periods: range  # Those that are examined.
    known: Mapping[str, Norm]  # From a model's training data.
    not_missing: tuple[float, ...]  # What the user has said is no marker of gaps.
    is_thorough: bool  # Whether it gathers all that `health` and `broken` need.
    keeps_every_episode: bool  # Otherwise a value keeps its latest few in each part.

    @classmethod
    def of(
        cls,
        panel: Panel,
        first: int | None = None,
        known: Health | None = None,
        *,
        is_thorough: bool = True,
        keeps_every_episode: bool = False,
    ) -> "HealthCheck":
        """Returns a check of all the periods, or of those from a first one on."""
        return cls(
            axis=panel.axis,
            catalog=panel.catalog,
            values=panel.spec.values,
            periods=panel.periods if first is None else range(first, panel.periods.stop),
            known=known.norms if known else {},
            not_missing=panel.data.not_missing,
            is_thorough=is_thorough,
            keeps_every_episode=keeps_every_episode,
        )

    @cached_property
    def scale(self) -> Timescale:
        """The lengths that faults are measured by."""
        return Timescale.of(self.axis.frequency)

    def examine(self, stretches: Stretches, own: range) -> Findings:
        """Looks at a part of the panel, and reports what ends in its own periods."""
        findings = Findings()
        for stretch in () if stretches.has_line.all() else stretches:
            lacks_it = self.axis.lacks_the_skipped_hour(stretch.start, stretch.has_line)
            findings.counts["skipped hour"] += lacks_it
        own = overlap(own, self.periods)
        if not own:
            return findings
        for stretch in stretches if self.is_thorough else self._suspects(stretches):
            extent = self.catalog[stretch.series]
            for name, values in zip(self.names(extent), stretch.values.T, strict=True):
                self._examine(_Column(name, stretch.start, values), stretch.series, own, findings)
            for column, cells in stretch.beside.items():
                if cells.dtype != object:
                    name = series_names.joined([*extent.key, column])
                    is_outlier = outliers.among(cells, is_covariate=True)
                    self._note(_Column(name, stretch.start, cells), is_outlier, own, findings)
        return findings

    def fences(self, series: int) -> list[tuple[float, float]]:
        """Returns those of each value in training, which a few recent readings cannot show."""
        return list(map(self._fences, self.names(self.catalog[series])))

    def names(self, extent: Extent) -> list[str]:
        """Returns what findings call each of a series' values."""
        if extent.key and not self.values[1:]:
            return [extent.name]
        return [series_names.joined([*extent.key, value]) for value in self.values]

    def completed(self, findings: Findings) -> Findings:
        """Adds, to the findings of all the parts, the series that fall silent for good."""
        # Series that end at all sorts of times are a collection, and not sensors that have failed.
        ends = Counter(extent.last for extent in self.catalog if extent.readings)
        are_ragged = len(ends) > 3 and 2 * ends[self.periods[-1]] < ends.total()
        if are_ragged or not self.axis.frequency.has_dates:
            return findings
        silent = set[Episode]()
        for extent in self.catalog:
            for name in self.names(extent):
                first = findings.lasts.get(name, self.periods[0] - 1) + 1
                silent.update(self._silent(name, first, self.periods[-1], findings.norms.get(name)))
        return findings + Findings(episodes=silent)

    def broken(self, findings: Findings) -> list[Broken]:
        """Returns the episodes of some completed findings, the longest first."""
        owners = {
            name: (series, value)
            for series, extent in enumerate(self.catalog)
            for value, name in enumerate(self.names(extent))
        }
        return [Broken(*owners[episode.series], episode) for episode in findings.longest_first]

    def health(self, findings: Findings) -> Health:
        """Returns what is stored of some completed findings."""
        episodes = findings.longest_first
        names = dict.fromkeys([*(episode.series for episode in episodes), *sorted(findings.bins)])
        shown = [name for name in names if name in findings.bins][:_MOST_SHOWN]
        norms = sorted(findings.norms.items())
        return Health(
            norms={spelling.category_name(name): norm for name, norm in norms},
            episodes=episodes,
            first=self.periods[0],
            last=self.periods[-1],
            bin=self._bin,
            traces=[self._trace(name, findings.bins[name]) for name in shown],
        )

    @property
    def _bin(self) -> int:
        """How many periods a point of a trace stands for."""
        return -(-len(self.periods) // _BINS)

    def _suspects(self, stretches: Stretches) -> Iterator[Stretch]:
        """A stretch that is too short for a fault can only hold markers and outliers."""
        lengths = np.diff(stretches.edges)
        is_suspect = lengths >= self.scale.least
        short = np.flatnonzero(~is_suspect)
        periods = stretches.starts[short, None] + np.arange(lengths[short].max(initial=0))
        values = stretches.take(short, periods).swapaxes(1, 2)
        fences = np.reshape(list(map(self.fences, stretches.series[short])), (*values.shape[:2], 2))
        is_odd = outliers.among(values, fences) | np.isin(values, list(_MARKERS))
        is_suspect[short] = is_odd.any(axis=(1, 2))
        return map(stretches.__getitem__, np.flatnonzero(is_suspect))

    def _examine(self, column: _Column, series: int, own: range, findings: Findings) -> None:
        name = column.name
        norm = self._known_norm(name)
        skipped = max(0, own.start - 2 * self.scale.block - column.start) if norm else 0
        seen = skipped + np.flatnonzero(~np.isnan(column.values[skipped:]))
        last = self.catalog[series].last
        if not self.is_thorough and last in own:  # Otherwise `completed` finds these.
            since = column.start + int(seen[-1] + 1 if seen.size else skipped)
            findings.episodes.update(self._silent(name, since, last, norm))
        if not seen.size:
            return
        start = column.start + int(seen[0])
        values = self._without_markers(name, column.values[seen[0] : seen[-1] + 1], findings)
        norm = norm or faults.norm_of(values, self.scale)
        ended = [f for f in faults.faults(values, norm, self.scale) if start + f.last in own]
        ended.sort(key=lambda fault: fault.last)
        kept = ended if self.keeps_every_episode else ended[-_LATEST_EPISODES:]
        findings.episodes.update(self._episode(name, fault, start, norm.median) for fault in kept)
        is_outlier = outliers.among(values, np.array(self._fences(name)))
        for fault in ended:
            is_outlier[fault.first : fault.last + 1] = False
        column = _Column(name, start, values)
        self._note(column, is_outlier, own, findings)
        if self.is_thorough:
            findings.norms[name] = norm
            self._sum_up(column, series, own, findings)

    def _known_norm(self, name: str) -> Norm | None:
        return migrations.of_series(self.known, spelling.category_name(name))

    def _fences(self, name: str) -> tuple[float, float]:
        norm = self._known_norm(name)
        return norm.fences if norm else (-np.inf, np.inf)

    def _episode(self, name: str, fault: Fault, start: int, usual: float) -> Episode:
        first = start + int(fault.first)
        last = start + int(fault.last)
        return Episode(
            series=name,
            kind=fault.kind,
            first=first,
            last=last,
            start=_time_of(self.axis, first),
            end=_time_of(self.axis, last),
            value=fault.value,
            usual=usual,
        )

    def _silent(self, name: str, first: int, last: int, norm: Norm | None) -> Iterator[Episode]:
        """Yields a value's last gap, if that is long for it."""
        if self.scale.is_long(last + 1 - first, norm.gap if norm else 0):
            yield self._episode(name, Fault("silent", first, last), start=0, usual=0)

    def _note(
        self, column: _Column, is_outlier: np.ndarray, own: range, findings: Findings
    ) -> None:
        places = [n for n in np.flatnonzero(is_outlier).tolist() if column.start + n in own]
        if places:
            time = self.axis.name(column.start + places[-1])
            value = float(column.values[places[-1]])
            findings.outliers.add(Outliers(column.name, time, value, len(places)))

    def _without_markers(self, name: str, values: np.ndarray, findings: Findings) -> np.ndarray:
        """A number such as -999 is pointed out, and has no part in any other finding.

        Among many series, any number is the extreme of one. So a marker has to come again.
        """
        ends = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        for marker in {_MARKERS[end] for end in ends if end in _MARKERS} - {*self.not_missing}:
            is_marker = values == np.float32(marker)
            others = np.where(is_marker, np.float32("nan"), values)
            is_apart = gaps.stands_apart(marker, np.fmin.reduce(others), np.fmax.reduce(others))
            if is_apart and is_marker.sum() > 1:
                findings.markers.add(GapMarker(marker, name))
                values = others
        return values

    def _sum_up(self, column: _Column, series: int, own: range, findings: Findings) -> None:
        periods = column.start + np.flatnonzero(~np.isnan(column.values))
        periods = periods[slice(*periods.searchsorted([own.start, own.stop]))]
        if not periods.size:
            return
        findings.lasts[column.name] = int(periods[-1])
        if series * len(self.values) < _MOST_TRACED:
            bins = (periods - self.periods.start) // self._bin
            size = len(self.periods[:: self._bin])
            sums = np.bincount(bins, column.values[periods - column.start], size)
            findings.bins[column.name] = np.stack([sums, np.bincount(bins, minlength=size)])

    def _trace(self, name: str, bins: np.ndarray) -> Trace:
        sums, seen = bins
        sizes = np.diff([*self.periods[:: self._bin], self.periods.stop])
        means = [float(f"{s / n:.5g}") if n else None for s, n in zip(sums, seen, strict=True)]
        return Trace(series=name, means=means, gaps=(1 - seen / sizes).round(2).tolist())
