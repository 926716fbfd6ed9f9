"""Fills series. A first pass finds what is usual for each, and a second fills cross-sections."""

import functools
from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.names import describe
from densepack.filling import imputer
from densepack.filling.base import MOST_VARIABLES, Filler, Prepared, Tally
from densepack.filling.guesses import Block
from densepack.framings.base import indexed
from densepack.ingest import advice, questions
from densepack.job.requested import Settings
from densepack.reading import resolve
from densepack.reading.context import Context
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.series.axis import Axis
from densepack.series.catalog import Catalog
from densepack.series.findings import Findings
from densepack.series.health import Broken, HealthCheck
from densepack.series.loading import read_panel
from densepack.series.panel import Panel, PanelPart
from densepack.series.series_files import SeriesFiles
from densepack.series.stretches import NEVER
from densepack.serving.output import FILLED
from densepack.settings.data import Data
from densepack.tasks.base import Columns

_LEAST_REACH = 64
_LONGEST_SEASON = 2016  # Of the usual profile, which is kept for every series at once.


def plan(
    settings: Settings, paths: dict[str, str | Table], workspace: Workspace, broken: bool
) -> Prepared:
    """With `broken`, stuck and shifted stretches count as gaps."""
    data = resolve.with_columns(_readings_alone(settings.data), next(iter(paths.values())))
    files = SeriesFiles.open(data, paths, Request.of(data), Context.of({}), workspace.sum_over)
    files = replace(files, reader=replace(files.reader, precision=np.float64))
    loaded = read_panel(files, workspace)
    panel = loaded.panel
    seasons = tuple(n for n in panel.axis.frequency.seasons.values() if n < len(panel.periods))
    season = min((n for n in seasons if n <= _LONGEST_SEASON), default=1)
    check = HealthCheck.of(panel, keeps_every_episode=True)
    survey = workspace.sum_over(
        functools.partial(_surveyed, check, season, broken), panel.parts((0, 0))
    )
    if asked := questions.on_markers(questions.markers_in(survey.findings), data):
        raise InputError("\n".join(asked))

    depth = len(panel.spec.values)
    usual, low, high = _usual(survey.moments, len(panel.catalog), season, depth)
    is_bounded = np.isin(panel.spec.values, settings.data.labels) & bool(settings.data.horizon)
    least, most = settings.model.bounds or (None, None)
    ends = -np.inf if least is None else least, np.inf if most is None else most
    low, high = (np.where(is_bounded, extreme.clip(*ends), extreme) for extreme in (low, high))
    replaced = _faults(check, survey.findings) if broken else []
    filler = _SeriesFiller(
        axis=panel.axis,
        catalog=panel.catalog,
        keys=panel.spec.keys,
        values=panel.spec.values,
        seasons=seasons,
        end=panel.periods[-1] if _has_lines_for_the_future(settings.data) else NEVER,
        closed=advice.closed_periods(panel),
        usual=usual,
        low=low,
        high=high,
        replaced=replaced,
    )
    survey.findings.counts.update(panel.counts)
    mended = {e for e in survey.findings.episodes if broken or e.kind == "silent"}
    warnings, notes = advice.in_words(
        replace(survey.findings, episodes=survey.findings.episodes - mended)
    )
    notes += advice.on_episodes([fault.episode for fault in replaced])
    reach = max(season, _LEAST_REACH)
    return Prepared(
        filler=filler,
        parts=panel.cross_sections((reach, reach), max(1, MOST_VARIABLES // depth)),
        warnings=loaded.warnings + warnings + _on_unread(check, low),
        notes=files.dataset.notes + loaded.notes + notes + _on_short_series(panel),
    )


def _has_lines_for_the_future(data: Data) -> bool:
    """Known columns need such lines, and a day's row has room for the rest of its day."""
    return bool(data.series and (data.series.known or data.series.across))


def _readings_alone(data: Data) -> Data:
    """Leaves out all that only a model needs. A forecast's axis keeps every instant apart."""
    assert data.series
    return data.changed(
        series=data.series.changed(
            known=(), holidays=None, events=None, totals=(), categories={}, differences=()
        ),
        window={"history": 1, "horizon": 1},
        label=(),
        labels=None,
        features={},
        split={},
    )


@dataclass(frozen=True)
class _Survey:
    findings: Findings
    moments: dict[int, Moments] = field(default_factory=dict)  # By series: of each phase and value.

    def __add__(self, other: "_Survey") -> "_Survey":
        moments = self.moments | other.moments
        for series in self.moments.keys() & other.moments:
            moments[series] = self.moments[series] + other.moments[series]
        return _Survey(self.findings + other.findings, moments)


def _surveyed(check: HealthCheck, season: int, broken: bool, part: PanelPart) -> _Survey:
    stretches = part.load()
    rounded = replace(stretches, values=stretches.values.astype(np.float32))
    survey = _Survey(check.examine(rounded, part.periods))
    faults = _by_series(_faults(check, survey.findings) if broken else [])
    for stretch in stretches:
        _blank(stretch.values, stretch.start, faults[stretch.series])
        before = stretch.start % season
        padding = before, -(before + len(stretch.values)) % season
        cycles = np.pad(stretch.values, [padding, (0, 0)], constant_values=np.nan)
        survey.moments[stretch.series] = Moments.of(cycles.reshape(len(cycles) // season, -1))
    return survey


def _faults(check: HealthCheck, findings: Findings) -> list[Broken]:
    return [fault for fault in check.broken(findings) if fault.episode.kind != "silent"]


def _by_series(faults: Iterable[Broken]) -> dict[int, list[Broken]]:
    found = defaultdict(list)
    for fault in faults:
        found[fault.series].append(fault)
    return found


def _blank(values: np.ndarray, start: int, faults: Iterable[Broken]) -> None:
    """Makes gaps in one series' `[periods, values]`, which begin at a period."""
    for _, value, episode in faults:
        values[max(0, episode.first - start) : max(0, episode.last + 1 - start), value] = np.nan


def _usual(
    moments: dict[int, Moments], count: int, season: int, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the `[series, phases, values]` means, and the `[series, values]` extremes."""
    means = np.full((count, season, depth), np.nan)
    low, high = np.full((2, count, depth), np.nan)
    for series, own in moments.items():
        counts = own.count.reshape(season, depth)
        by_phase = own.mean.reshape(season, depth)
        whole = (counts * by_phase).sum(axis=0) / counts.sum(axis=0).clip(1)
        means[series] = np.where(counts > 0, by_phase, whole)
        low[series] = np.fmin.reduce(own.low.reshape(season, depth))
        high[series] = np.fmax.reduce(own.high.reshape(season, depth))
    return means, low, high


def _on_unread(check: HealthCheck, low: np.ndarray) -> list[str]:
    names = [check.names(check.catalog[n])[value] for n, value in np.argwhere(np.isnan(low))]
    return [f"{describe(names)} has no reading at all, and stays blank"] if names else []


def _on_short_series(panel: Panel) -> list[str]:
    periods = panel.periods
    short = [
        e.name for e in panel.catalog if e.first_line > periods[0] or e.last_line < periods[-1]
    ]
    text = (
        "nothing is made up before a series' first line or after its last, so add a line with a "
        "blank reading to have one filled further"
    )
    return [f"{len(short):,} series start late or end early: {describe(short)}; {text}"] * bool(
        short
    )


@dataclass(frozen=True)
class _SeriesFiller(Filler):
    axis: Axis
    catalog: Catalog
    keys: tuple[str, ...]
    values: tuple[str, ...]
    seasons: tuple[int, ...]
    end: int  # No later period is filled.
    closed: list[int]  # The periods of the day that never have a reading. They get no line.
    usual: np.ndarray  # These three are the results of `_usual`.
    low: np.ndarray
    high: np.ndarray
    replaced: list[Broken]

    def __call__(self, part: PanelPart) -> Generator[Columns, None, Tally]:
        own = slice(part.series.start, part.series.stop)
        firsts, lasts = np.array([(e.first_line, e.last_line) for e in self.catalog.extents[own]]).T
        lasts = lasts.clip(max=self.end)
        start = max(part.periods.start - part.reach[0], firsts.min())
        stop = min(part.periods.stop + part.reach[1], lasts.max() + 1)
        periods = np.arange(start, stop)
        has_line = (periods >= firsts[:, None]) & (periods <= lasts[:, None])
        has_line &= (periods >= part.periods.start) & (periods < part.periods.stop)
        if self.closed:
            has_line &= ~np.isin(periods % self.axis.frequency.seasons["day"], self.closed)
        if not has_line.any():
            return Tally()

        stretches = part.load()
        values = stretches.table(part.series, range(start, stop), stretches.values)
        faults = _by_series(self.replaced)
        for series, readings in zip(part.series, values, strict=True):
            _blank(readings, start, faults[series])
        is_gap = np.isnan(values) & has_line[:, :, None] & ~np.isnan(self.low[own, None])
        usual = self.usual[own][:, periods % self.usual.shape[1]]
        seasons = tuple(length for length in self.seasons if length < len(periods))
        block = Block(_side_by_side(values), _side_by_side(usual), 0, seasons)
        bounds = self.low[own].ravel(), self.high[own].ravel()
        filled = imputer.filled(block, _side_by_side(is_gap), *bounds)
        values = filled.values.reshape(len(periods), len(part.series), -1).swapaxes(0, 1)

        which, places = np.nonzero(has_line)
        keys = np.array([extent.key for extent in self.catalog.extents[own]], object)
        results = {"time": self.axis.iso(self.axis.frequency.times(periods))[places]}
        results |= zip(self.values, values[has_line].T, strict=True)
        results |= zip((name + FILLED for name in self.values), is_gap[has_line].T, strict=True)
        yield indexed(dict(zip(self.keys, keys[which].T, strict=True)), results)
        trial = filled.trial.reshape(len(filled.trial), -1, len(self.values)).sum(axis=1)
        sums = np.vstack([is_gap.sum(axis=(0, 1)), trial])
        return Tally(dict(zip(self.values, sums.T, strict=True)))


def _side_by_side(cells: np.ndarray) -> np.ndarray:
    """Turns `[series, periods, values]` into a block's `[samples, variables]`."""
    return cells.swapaxes(0, 1).reshape(cells.shape[1], -1)
