"""A forecast's metrics for each series, and the pictures of the worst ones."""

import heapq

import numpy as np

from densepack.artifacts.scores import Metrics
from densepack.artifacts.windows import WindowSpec
from densepack.series.axis import Axis
from densepack.tasks import forecast_metrics
from densepack.tasks.base import Outputs, Plots
from densepack.tasks.forecast import Forecast
from densepack.tasks.forecast_metrics import Figures, summed
from densepack.tasks.forecast_picture import MOST_SERIES, ForecastPicture
from densepack.watching.scored import Scored


def metrics(found: Scored) -> dict[str, Metrics]:
    """Returns what `Scored.by` would, with one operation for all the series."""
    task = found.task
    assert isinstance(task, Forecast)
    series, count = found.columns["series"], len(found.series)
    sums = task.sums_by_window(found.rows.values, found.outputs)
    with np.errstate(invalid="ignore", divide="ignore"):
        figures = forecast_metrics.plain({n: summed(series, count, c) for n, c in sums.items()})
        figures |= _against_the_baselines(found)
    names = [name for name in task.metrics if name in figures]
    table = np.transpose([figures[name] for name in names])
    cells = np.where(np.isfinite(table), table, np.array(None)).tolist()
    rows = np.bincount(series, minlength=count).tolist()
    return {
        found.series[n]: {"rows": rows[n]} | dict(zip(names, cells[n], strict=True))
        for n in np.flatnonzero(np.isfinite(figures["mae"]))
    }


def _against_the_baselines(found: Scored) -> Figures:
    """A series' windows that meet an outlier are summed apart, and count in its skill alone."""
    columns, truth, count = found.columns, found.rows.values, len(found.series)
    chosen = columns["comparable"]
    groups = (2 * columns["series"] + columns["outlier"])[chosen]

    def sums(outputs: Outputs) -> np.ndarray:
        parts = forecast_metrics.to_compare(columns["changes"], truth, outputs)[chosen]
        return summed(groups, 2 * count, parts).reshape(count, -1, parts.shape[2])

    counted = np.repeat([True, False], truth.shape[2])
    figures = forecast_metrics.compared(sums(found.outputs), list(map(sums, found.naive)), counted)
    has_any = np.bincount(columns["series"][chosen], minlength=count) > 0
    return {name: np.where(has_any, values, np.nan) for name, values in figures.items()}


def pictures(found: Scored, spec: WindowSpec, by_series: dict[str, Metrics]) -> Plots:
    """Returns those of the series with the largest errors, by their names."""
    axis = Axis.of(spec)
    numbers = {name: number for number, name in enumerate(found.series)}
    drawn: Plots = {}
    for name in heapq.nlargest(MOST_SERIES, by_series, lambda name: by_series[name]["mae"] or 0):
        own = found.only(np.flatnonzero(found.columns["series"] == numbers[name]))
        truth = own.rows.values
        periods = own.columns["origin"][:, None] + np.arange(1, spec.horizon + 1)
        times = axis.as_plotted(periods.ravel()).reshape(periods.shape)
        shares = found.task.label.quantiles
        quantiles = own.outputs.get("quantiles", np.empty(0)).reshape(*truth.shape, len(shares))
        drawn[name] = ForecastPicture(
            value=spec.targets[0],
            times=times,
            forecasts=own.outputs["prediction"].reshape(truth.shape)[:, :, 0],
            quantiles=quantiles[:, :, 0],
            shares=shares,
            read_at=times,
            readings=truth[:, :, 0],
        ).latest()
    return drawn
