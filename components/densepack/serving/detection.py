"""`detect`: the episodes in which a series is broken, or far from what its model expected."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from densepack.artifacts import examples, migrations
from densepack.artifacts.reference import Reference
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.framings.base import indexed
from densepack.framings.forecast import ForecastFraming
from densepack.series.findings import Counts, Findings
from densepack.series.health import Broken, HealthCheck
from densepack.series.panel import Panel
from densepack.series.scope import ForecastTimes
from densepack.series.stretches import Stretches
from densepack.series.windows import Places
from densepack.serving import sources, surprises
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.tasks.base import Columns

_SPANS_IN_A_FAULT = 3  # Evidence adds up over a third of the shortest fault, such as an hour.


class _Line(NamedTuple):
    series: int
    first: int
    last: int
    value: int
    kind: str
    score: float


def detect(model: PushedModel, query: Query, scratch: str | None) -> tuple[Columns, list[str]]:
    """Returns a line for each episode, and warnings. Only a forecast finds `high` and `low`."""
    if not (model.record and model.window):
        raise InputError("detect is for readings in time, and this model was trained on a table")
    spec = model.window
    since = query.backtest_from
    wanted = ForecastTimes(since) if since is not None and model.layout.history else None
    loaded = sources.of_series(query, model, Workspace(scratch), wanted)
    panel = loaded.panel
    first = None if since is None else loaded.files.period_from(since, "--from")
    if first is not None and first >= panel.periods.stop:
        last = panel.axis.name(panel.periods[-1])
        raise InputError(f"the readings end at {last}; give an earlier --from")
    check = HealthCheck.of(panel, first, model.record.health, keeps_every_episode=True)
    watcher = _Watcher(model, panel, check) if spec.horizon else None
    findings = Findings()
    lines = list[_Line]()
    for part in panel.parts((spec.history, spec.horizon) if watcher else (0, 0)):
        stretches = part.load()
        own = check.examine(stretches, part.periods)
        lines += watcher.lines(stretches, part.periods, check.broken(own)) if watcher else ()
        findings += own
    for series, value, episode in check.broken(check.completed(findings)):
        score = (episode.last - episode.first + 1) / check.scale.least
        lines.append(_Line(series, episode.first, episode.last, value, episode.kind, score))
    return _as_columns(sorted(lines), panel), loaded.warnings


class _Watcher:
    """Forecasts each horizon from its start, so that every reading has one forecast."""

    def __init__(self, model: PushedModel, panel: Panel, check: HealthCheck) -> None:
        self._model = model
        self._panel = panel
        self._check = check
        cutter = ForecastFraming(panel.spec).at_origins(panel, np.empty(0))
        self._cutter = replace(cutter, keeps_origins_whole=True)
        known = Reference.find(model.version.folder) or Reference()
        # With several targets, the stored error is a mean over different units.
        pairs = () if panel.spec.targets[1:] else zip(known.series, known.errors, strict=True)
        self._usual_errors = dict(pairs)

    def lines(self, stretches: Stretches, own: range, broken: list[Broken]) -> Iterator[_Line]:
        """Yields the surprises that start in a part's own periods. Broken readings are gaps."""
        sound = _without(broken, stretches)
        for which, places in sound.alike():
            for line in self._surprises(sound.only(which, places)):
                if line.first in own and line.last >= self._check.periods.start:
                    yield line

    def _surprises(self, alike: Stretches) -> Iterator[_Line]:
        """Takes series over the same periods, so that each call of the model serves them all."""
        spec = self._panel.spec
        targets = spec.target_channels
        periods = alike.periods
        series = alike.series.repeat(len(targets)).tolist()
        identities = self._panel.catalog.identities
        readings = alike.values[:, targets].reshape(-1, len(periods), len(targets))
        found = surprises.surprises(
            readings.swapaxes(0, 1).reshape(len(periods), -1),
            functools.partial(self._expect, alike),
            self._model.layout.trained_label.quantiles,
            [migrations.of_series(self._usual_errors, identities[number]) for number in series],
            self._check.scale.least // _SPANS_IN_A_FAULT,
            spec.horizon,
        )
        for target, first, last, score in found:
            value = targets[target % len(targets)]
            kind = "high" if score > 0 else "low"
            yield _Line(series[target], periods[first], periods[last], value, kind, abs(score))

    def _expect(self, alike: Stretches, readings: np.ndarray, changed: np.ndarray) -> np.ndarray:
        spec = self._panel.spec
        layout = self._model.layout
        periods = alike.periods
        size, count, depth = len(periods), len(alike.series), len(spec.targets)
        by_series = readings.reshape(size, count, depth).swapaxes(0, 1)
        alike.values[:, spec.target_channels] = by_series.reshape(-1, depth)
        origins = self._origins_after(changed.reshape(size, count, depth).any(axis=2), periods)
        width = 1 + len(layout.trained_label.quantiles)
        expected = np.full((size + spec.horizon, count, depth, width), np.nan, np.float32)
        for rows in self._cutter.at(alike, origins, Counts()):
            rows = rows[layout.have_history(rows.values)]
            if not len(rows):
                continue
            outputs = self._model.predict(rows)
            places = rows.columns[examples.SPLIT_KEY].astype(int) - periods.start
            ahead = places[:, None] + 1 + np.arange(spec.horizon)
            which = alike.series.searchsorted(rows.columns[examples.SERIES])
            names = (name for name in ("prediction", "quantiles") if name in outputs)
            parts = [outputs[name].reshape(*ahead.shape, depth, -1) for name in names]
            expected[ahead, which[:, None]] = np.concatenate(parts, axis=3)
        return expected[:size].reshape(size, -1, width)

    def _origins_after(self, changed: np.ndarray, periods: range) -> Places:
        """Returns the windows whose history holds any of some `[periods, series]` readings."""
        spec = self._panel.spec
        places = np.arange(min(spec.min_history, len(periods) // 2) - 1, len(periods) - 1)
        places = places[(periods.start + places + 1) % spec.horizon == 0]
        so_far = np.pad(changed.cumsum(axis=0), [(1, 0), (0, 0)])
        is_wanted = so_far[places + 1] > so_far[(places + 1 - spec.min_history).clip(0)]
        which, chosen = is_wanted.T.nonzero()
        return Places(which, periods.start + places[chosen])


def _without(broken: list[Broken], stretches: Stretches) -> Stretches:
    sound = replace(stretches, values=stretches.values.copy())
    for series, value, episode in broken:
        stretch = sound[int(sound.series.searchsorted(series))]
        stretch.values[stretch.places(range(episode.first, episode.last + 1)), value] = np.nan
    return sound


def _as_columns(lines: list[_Line], panel: Panel) -> Columns:
    spec = panel.spec

    def times(periods: list[int]) -> np.ndarray:
        return panel.axis.iso(panel.axis.frequency.times(np.array(periods, np.int64)))

    keys = {
        name: np.array([panel.catalog[line.series].key[place] for line in lines], object)
        for place, name in enumerate(spec.keys)
    }
    values = np.array([spec.values[line.value] for line in lines], object)
    results = {
        "start": times([line.first for line in lines]),
        "end": times([line.last for line in lines]),
        "kind": np.array([line.kind for line in lines], object),
        "score": np.round([line.score for line in lines], 2),
    }
    return indexed(keys, ({"value": values} if spec.values[1:] else {}) | results)
