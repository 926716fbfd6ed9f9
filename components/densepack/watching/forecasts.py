"""Scores a forecast: what was logged of it, or else the windows that it has not learned."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from densepack.artifacts import examples, pretrained
from densepack.artifacts.examples import Rows
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.framings.base import Cutting
from densepack.framings.forecast import ForecastFraming
from densepack.ingest import advice
from densepack.reading.cells import map_distinct
from densepack.reading.times import TimeReader, plain_style
from densepack.series.axis import Axis
from densepack.series.findings import Findings
from densepack.series.health import HealthCheck
from densepack.series.hierarchy import Hierarchy
from densepack.series.loading import Loaded
from densepack.series.panel import Panel, PanelPart
from densepack.series.scope import ForecastTimes
from densepack.serving import log, sources
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.tasks.base import Outputs
from densepack.tasks.forecast import Forecast
from densepack.watching import reference
from densepack.watching.scored import Scored, kept

MOST_LOGGED_LINES, MOST_FORECAST_LINES = 5_000_000, 1_000_000

# Returns those of some windows that it has forecasts of, and these.
_Forecaster = Callable[[Rows], tuple[Rows, Outputs]]


def scored(model: PushedModel, query: Query, workspace: Workspace) -> Scored:
    """Only the served version's own lines of the log count."""
    record = model.record
    task = model.task
    assert record and record.window and isinstance(task, Forecast)
    lines, warnings = _logged(model)
    unlearned = sources.first_unlearned(record)
    since = unlearned
    if lines is not None:
        since = Axis.of(record.window).name(int(lines["period"].min()) + 1)
    wanted = None if since is None else ForecastTimes(since, with_seasons=True)
    loaded = sources.of_series(query, model, workspace, wanted)
    panel = loaded.panel
    learned = loaded.files.period_from(unlearned, "census.json") if unlearned else -sys.maxsize
    if lines is not None:
        logged = _Logged(lines, panel, task)
        origins = np.unique(lines["period"])
        found = _scored(model, loaded, "logged forecasts", origins, logged.forecast, workspace)
        found.warnings += warnings + logged.on_absent_series()
        if found.rows and found.columns["origin"].min() + 1 < learned:
            found.warnings.append(
                f"the log has forecasts of readings before {unlearned}, which the model has "
                "learned, so the figures flatter it"
            )
        return found

    first = max(panel.periods.start + panel.spec.min_history, learned)
    origins = np.arange(first - 1, panel.periods[-1])
    windows = MOST_FORECAST_LINES // panel.spec.horizon
    if pretrained.PretrainedRecord.find(model.version.folder):
        windows = pretrained.most_windows(panel.spec)
    most = max(1, windows // len(panel.catalog))
    chosen = np.sort(np.random.default_rng(0).permutation(origins)[:most])
    return _scored(
        model,
        loaded,
        "windows that it has not learned",
        chosen,
        functools.partial(_forecast, model, panel.hierarchy),
        workspace,
    )


def _forecast(model: PushedModel, hierarchy: Hierarchy | None, rows: Rows) -> tuple[Rows, Outputs]:
    rows = rows[model.layout.have_history(rows.values)]
    return rows, model.predict(rows, hierarchy) if len(rows) else {}


def _logged(model: PushedModel) -> tuple[pd.DataFrame | None, list[str]]:
    """Returns the lines, with the period of each one's origin, and any warning."""
    assert model.window
    parts, warnings = list[pd.DataFrame](), []
    for part in log.newest_first(model.version):
        if sum(map(len, parts)) >= MOST_LOGGED_LINES:
            warnings.append(f"only the newest {sum(map(len, parts)):,} lines of the log are scored")
            break
        parts.append(part)
    if not parts:
        return None, []
    lines, axis = pd.concat(parts, ignore_index=True), Axis.of(model.window)
    reader = TimeReader("origin", plain_style(axis.frequency), "the log")
    times = axis.place(reader.read(pa.array(lines["origin"]), lambda _: "the log"))[0]
    return lines.assign(period=axis.frequency.periods(times)), warnings


class _Logged:
    """Finds windows in the log, where the lines of each lie together and in order."""

    def __init__(self, lines: pd.DataFrame, panel: Panel, task: Forecast) -> None:
        self._outputs = task.outputs_in(lines)
        firsts = lines.iloc[:: panel.spec.horizon]
        index = ForecastFraming(panel.spec).key_columns(log.VERSION)
        numbers, self._names = reference.series_of(firsts[index])
        windows = [np.array(self._names, object)[numbers], firsts["period"]]
        places = pd.Series(np.arange(len(firsts)), windows)
        self._places = places[~places.index.duplicated("last")]
        self._keys = np.array(panel.catalog.identities, object)

    def forecast(self, rows: Rows) -> tuple[Rows, Outputs]:
        series, origins = rows.columns[examples.SERIES], rows.columns[examples.SPLIT_KEY]
        asked = pd.MultiIndex.from_arrays([self._keys[series], origins.astype(int)])
        found = self._places.reindex(asked, fill_value=-1).to_numpy()
        return rows[found >= 0], {name: c[found[found >= 0]] for name, c in self._outputs.items()}

    def on_absent_series(self) -> list[str]:
        """Warns of the logged series that the data lacks, or raises if it lacks them all."""
        absent = sorted({*self._names} - {*self._keys})
        text = f"the data has no line of the logged series {describe(absent)}"
        if len(absent) == len({*self._names}):
            raise InputError(f"{text}; check its keys, or give the data that was forecast")
        return [f"{text}, so their forecasts are not scored"] if absent else []


def _scored(
    model: PushedModel,
    loaded: Loaded,
    what: str,
    origins: np.ndarray,
    forecast: _Forecaster,
    workspace: Workspace,
) -> Scored:
    assert model.record
    task = model.task
    panel = loaded.panel
    found = Scored(task, what, [extent.name for extent in panel.catalog], panel.catalog.identities)
    found.warnings += loaded.warnings
    if not origins.size or origins[0] >= panel.periods[-1]:
        return found
    first = max(panel.periods.start, int(origins[0]) + 1 - panel.spec.history)
    check = HealthCheck.of(panel, first, model.record.health, keeps_every_episode=True)
    cutting = Cutting([ForecastFraming(panel.spec).at_origins(panel, origins, check)])
    score = functools.partial(_scored_part, model, cutting, check, forecast)
    total = workspace.sum_over(score, panel.parts_to_predict(cutting.reach))
    findings = total.findings
    parts = [rows for number in sorted(total.rows) for rows in total.rows[number]]
    found.broken = check.broken(check.completed(findings))
    found.last_period = panel.periods[-1]
    found.warnings += advice.on_odd_readings(findings)
    found.rows = Rows.joined(parts) if parts else found.rows
    if parts and (lacking := int((~found.columns["comparable"]).sum())):
        found.warnings.append(
            f"the data lacks the history of {lacking:,} forecasts, so they have no part in the "
            "skill; give the earlier readings too"
        )
    return found


@dataclass(frozen=True)
class _ScoredParts:
    findings: Findings = field(default_factory=Findings)
    rows: dict[int, list[Rows]] = field(default_factory=dict)  # By the number of the part.

    def __add__(self, other: "_ScoredParts") -> "_ScoredParts":
        return _ScoredParts(self.findings + other.findings, self.rows | other.rows)


def _scored_part(
    model: PushedModel, cutting: Cutting, check: HealthCheck, forecast: _Forecaster, part: PanelPart
) -> _ScoredParts:
    task = model.task
    assert model.window and isinstance(task, Forecast)
    found = _ScoredParts(rows={part.number: []})
    for batch in cutting.read(part, check, found.findings):
        rows, outputs = forecast(batch)
        if not (len(rows) and (is_scored := task.can_be_scored(rows, outputs)).any()):
            continue
        rows = rows[is_scored]
        outputs = {name: cells[is_scored] for name, cells in outputs.items()}
        times = pa.array(ForecastFraming(model.window).index(rows)["time"])
        columns = {
            "series": rows.columns[examples.SERIES],
            "origin": rows.columns[examples.SPLIT_KEY].astype(int),
            "day": map_distinct(times, lambda time: time[:10]).reshape(len(rows), -1),
            "outlier": rows.columns[examples.OUTLIER].astype(bool),
            "comparable": model.layout.have_history(rows.values),
        }
        found.rows[part.number].append(kept(task, rows, outputs, **columns))
    return found
