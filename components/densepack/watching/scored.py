"""Rows whose truth is known, with what the model and the naive baselines made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from densepack.artifacts.examples import Rows
from densepack.artifacts.scores import Metrics
from densepack.judging import slices
from densepack.series.health import Broken
from densepack.tasks.base import NO_SERIES, Columns, Outputs, Sums, Task

_MODEL = ""  # Its name among the naive baselines'.


def kept(task: Task, rows: Rows, outputs: Outputs, **columns: np.ndarray) -> Rows:
    """Returns what `Scored` holds of a batch. Its values are the truth."""
    by_model = {_MODEL: outputs} | task.naive(rows)
    found = {(model, name): c for model, own in by_model.items() for name, c in own.items()}
    columns["changes"] = task.usual_changes(rows)
    truth = task.truth(rows)
    if task.looks_ahead:  # A time that got no forecast is not scored.
        truth[np.isnan(outputs["prediction"]).reshape(truth.shape)] = np.nan
    return Rows(truth, {**found, **columns})


@dataclass
class Scored:
    """The rows may have the columns `series` (a number), `day`, and a forecast's `origin`.

    A forecast has a day for each step. It says which windows have a history in `comparable`, and
    which meet an outlier in `outlier`.
    """

    task: Task
    what: str
    series: Sequence[str] = ()  # The names that messages use.
    keys: Sequence[str] = ()  # The same, as keys are compared.
    rows: Rows = field(default_factory=lambda: Rows(np.empty(0)))
    broken: list[Broken] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    last_period: int = 0  # That of the newest reading of any series.

    @property
    def columns(self) -> Columns:
        """Those of the rows."""
        return self.rows.columns

    def only(self, chosen: np.ndarray | slice, truth: np.ndarray | None = None) -> "Scored":
        """Returns some of the rows, perhaps with gaps in their truth."""
        rows = self.rows[chosen]
        return replace(self, rows=rows if truth is None else Rows(truth, rows.columns))

    def errors(self, model: str = _MODEL) -> np.ndarray:
        """Returns `[rows, lines]`."""
        found = self.task.errors(self.rows.values, self._outputs()[model])
        return found.reshape(len(self.rows), -1)

    @property
    def outputs(self) -> Outputs:
        """Those of the model."""
        return self._outputs()[_MODEL]

    @property
    def naive(self) -> list[Outputs]:
        """The outputs of each naive baseline."""
        return [outputs for model, outputs in self._outputs().items() if model != _MODEL]

    def metrics(self) -> tuple[Metrics, str, Metrics]:
        """Returns the model's metrics, and the best naive baseline's name and metrics."""
        with np.errstate(invalid="ignore", divide="ignore"):
            sums = {model: self._sums(outputs) for model, outputs in self._outputs().items()}
            found = {model: self.task.finish(own)[0] for model, own in sums.items()}
            model, own = sums.pop(_MODEL), found.pop(_MODEL)
            if np.any(self.columns.get("comparable", True)):
                own |= self.task.against(model, list(sums.values()))
        best = min(found, key=lambda name: self.task.badness(found[name]))
        return self._defined(own), best, self._defined(found[best])

    def by(self, column: str) -> dict[str, Metrics]:
        """Returns the metrics of each `day` or each `series`."""
        if (cells := self.columns.get(column)) is None:
            return {}
        cells = np.array(self.series, object)[cells] if column == "series" else cells
        by_row, by_step = ({column: cells.ravel()} if cells.ndim == n else {} for n in (1, 2))
        found = {
            key[0][1]: {"rows": len(truth)} | self.only(chosen, truth).metrics()[0]
            for key, chosen, truth in slices.groups(by_row, by_step, self.rows.values)
            if key
        }
        first = self.task.metrics[0]
        return {name: metrics for name, metrics in found.items() if metrics[first] is not None}

    def _outputs(self) -> dict[str, Outputs]:
        found: dict[str, Outputs] = {}
        for key, cells in self.columns.items():
            if isinstance(key, tuple):
                found.setdefault(key[0], {})[key[1]] = cells
        return found

    def _sums(self, outputs: Outputs) -> Sums:
        found = self.task.sums(truth := self.rows.values, outputs)
        if (chosen := self.columns.get("comparable")) is None:
            return found
        part = {name: cells[chosen] for name, cells in outputs.items()}
        series = np.where(self.columns["outlier"], NO_SERIES, self.columns["series"])
        changes = self.columns["changes"][chosen]
        return found | self.task.sums_by_series(series[chosen], changes, truth[chosen], part)

    def _defined(self, metrics: dict[str, float]) -> Metrics:
        names = (name for name in self.task.metrics if name in metrics)
        return {
            name: float(metrics[name]) if np.isfinite(metrics[name]) else None for name in names
        }
