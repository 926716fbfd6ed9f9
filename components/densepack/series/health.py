"""Examines each series as its parts go by, and sums up the dataset's health."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from densepack.artifacts import migrations
from densepack.artifacts.health import Episode, Health, Norm, Trace
from densepack.core import gaps, outliers, series_names, spelling
from densepack.series.axis import Axis
from densepack.series.catalog import Catalog, Extent
from densepack.series.faults import Fault, faults
from densepack.series.findings import Findings, GapMarker, Outliers
from densepack.series.norms import norm_of
from densepack.series.panel import Panel
from densepack.series.stretches import Stretch, Stretches, overlap
from densepack.series.timescale import Timescale

_BINS = 400
_MARKERS = {float(np.float32(marker)): marker for marker in gaps.MARKERS}
_MOST_TRACED = 2000
_MOST_SHOWN = 8
_LATEST_EPISODES = 3
_CELLS_AT_ONCE = 1 << 16
_time_of = lru_cache(4096)(Axis.name)  # Thousands of series may fail at the same time.


class Broken(NamedTuple):
    """An episode, after the numbers of its series and of its value."""

    series: int
    value: int
    episode: Episode


class _Column(NamedTuple):
    """One value of one series, over some periods."""

    name: str
    series: int
    start: int
    values: np.ndarray


def _in_batches(columns: Iterable[_Column]) -> Iterator[tuple[list[_Column], np.ndarray]]:
    """Yields columns of one length, and their values as the rows of one array."""
    by_length = defaultdict(list)
    for column in columns:
        by_length[len(column.values)].append(column)
    for length, alike in by_length.items():
        size = max(1, _CELLS_AT_ONCE // length)
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            yield batch, np.array([column.values for column in batch])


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
        values, covariates = list[_Column](), list[_Column]()
        for stretch in stretches if self.is_thorough else self._suspects(stretches):
            extent = self.catalog[stretch.series]
            for name, cells in zip(self.names(extent), stretch.values.T, strict=True):
                column = _Column(name, stretch.series, stretch.start, cells)
                values += self._trimmed(column, own, findings)
            for title, cells in stretch.beside.items():
                if cells.dtype != object:
                    name = series_names.joined([*extent.key, title])
                    covariates.append(_Column(name, stretch.series, stretch.start, cells))
        for columns, cells in _in_batches(values):
            self._examine(columns, cells, own, findings)
        for columns, cells in _in_batches(covariates):
            self._note(columns, outliers.among(cells, is_covariate=True), own, findings)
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
        """Returns the episodes of some findings, the longest first."""
        return [Broken(*self._owners[e.series], e) for e in findings.longest_first]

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

    @cached_property
    def _owners(self) -> dict[str, tuple[int, int]]:
        """The numbers of the series and of the value that each name stands for."""
        return {
            name: (series, value)
            for series, extent in enumerate(self.catalog)
            for value, name in enumerate(self.names(extent))
        }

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

    def _trimmed(self, column: _Column, own: range, findings: Findings) -> Iterator[_Column]:
        """Yields what has to be examined of a column, from its first reading to its last."""
        name = column.name
        norm = self._known_norm(name)
        skipped = max(0, own.start - 2 * self.scale.block - column.start) if norm else 0
        (seen,) = (~np.isnan(column.values[skipped:])).nonzero()
        first = skipped + int(seen[0] if seen.size else 0)
        stop = skipped + int(seen[-1] + 1 if seen.size else 0)
        last = self.catalog[column.series].last
        # For a thorough check, `completed` finds the gaps at the end.
        if not self.is_thorough and last in own and column.start + stop <= last:
            findings.episodes.update(self._silent(name, column.start + stop, last, norm))
        if seen.size:
            values = self._without_markers(name, column.values[first:stop], findings)
            yield _Column(name, column.series, column.start + first, values)

    def _examine(
        self, columns: list[_Column], values: np.ndarray, own: range, findings: Findings
    ) -> None:
        norms = [self._known_norm(c.name) or norm_of(c.values, self.scale) for c in columns]
        is_outlier = outliers.among(values, np.array([self._fences(c.name) for c in columns]))
        for row, found in enumerate(faults(values, norms, self.scale)):
            name, _, start, _ = column = columns[row]
            ended = sorted((f for f in found if start + f.last in own), key=lambda f: f.last)
            for fault in ended:
                is_outlier[row, fault.first : fault.last + 1] = False
            for fault in ended if self.keeps_every_episode else ended[-_LATEST_EPISODES:]:
                findings.episodes.add(self._episode(name, fault, start, norms[row].median))
            if self.is_thorough:
                findings.norms[name] = norms[row]
                self._sum_up(column, own, findings)
        self._note(columns, is_outlier, own, findings)

    def _known_norm(self, name: str) -> Norm | None:
        return migrations.of_series(self.known, spelling.category_name(name))

    def _fences(self, name: str) -> tuple[float, float]:
        norm = self._known_norm(name)
        return norm.fences if norm else (-np.inf, np.inf)

    def _episode(self, name: str, fault: Fault, start: int, usual: float) -> Episode:
        first = start + fault.first
        last = start + fault.last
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
        self, columns: list[_Column], is_outlier: np.ndarray, own: range, findings: Findings
    ) -> None:
        for row in np.flatnonzero(is_outlier.any(axis=1)):
            name, _, start, values = columns[row]
            if places := [n for n in np.flatnonzero(is_outlier[row]).tolist() if start + n in own]:
                time = _time_of(self.axis, start + places[-1])
                findings.outliers.add(Outliers(name, time, float(values[places[-1]]), len(places)))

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

    def _sum_up(self, column: _Column, own: range, findings: Findings) -> None:
        periods = column.start + np.flatnonzero(~np.isnan(column.values))
        periods = periods[slice(*periods.searchsorted([own.start, own.stop]))]
        if not periods.size:
            return
        findings.lasts[column.name] = int(periods[-1])
        if column.series * len(self.values) < _MOST_TRACED:
            bins = (periods - self.periods.start) // self._bin
            size = len(self.periods[:: self._bin])
            sums = np.bincount(bins, column.values[periods - column.start], size)
            findings.bins[column.name] = np.stack([sums, np.bincount(bins, minlength=size)])

    def _trace(self, name: str, bins: np.ndarray) -> Trace:
        sums, seen = bins
        sizes = np.diff([*self.periods[:: self._bin], self.periods.stop])
        means = [float(f"{s / n:.5g}") if n else None for s, n in zip(sums, seen, strict=True)]
        return Trace(series=name, means=means, gaps=(1 - seen / sizes).round(2).tolist())
