"""`task: forecast`. The network gives `[horizon, values]` readings in their own units.

With quantiles there is a last axis, which holds the prediction and then each quantile.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from densepack.artifacts import examples, windows
from densepack.artifacts.layout import Layout, moments_of
from densepack.artifacts.scores import Scores
from densepack.artifacts.windows import Windows
from densepack.core import frequencies
from densepack.core.deferred import tf
from densepack.core.errors import InputError
from densepack.settings.data import Data
from densepack.settings.model import Model, is_own_code
from densepack.settings.packing import Packing
from densepack.tasks import forecast_metrics, losses
from densepack.tasks.base import (
    NO_SERIES,
    Columns,
    Loss,
    Outputs,
    Plots,
    Sums,
    Tables,
    Task,
    named,
    observed_mean,
)
from densepack.tasks.forecast_plots import ForecastPlots

if TYPE_CHECKING:
    import pandas as pd


_LONGEST_PRETRAINED = 1024
NO_HISTORY = "a window has no reading in its history, so there is nothing to forecast from"


class Forecast(Task):
    """Predicts the readings that follow a window of a series."""

    architectures = ("auto", "linear", "mlp")
    losses = ("mae", "mse")
    metrics = ("mae", "rmse", "mse", "bias", "wape", "mase", "skill", "series_skill", "coverage")
    lower_is_better = ("mae", "rmse", "mse", "wape", "mase")
    error_name = "absolute error"
    # The forecaster scales each series itself, so it takes the readings in their own units.
    packing = {"fill": "linear", "scale": "none", "per": "channel"}
    hidden = (128, 128)
    options = ("quantiles", "bounds", "pretrained")
    looks_ahead = True
    label_in_units = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.lines_per_row = self.label.horizon
        self.shape = (self.label.horizon, len(self.label.names))
        targets = moments_of(self.label.targets)
        self._mean, self._unit = targets.mean, float(np.sqrt(np.mean(targets.std**2))) or 1.0

    @classmethod
    def check(cls, data: Data, pack: Packing, model: Model) -> None:
        if not data.horizon:
            raise InputError("a forecast needs data.series and data.window: {history, horizon}")
        if pack.per == "row":
            raise InputError("pack.per: row would hide the level that a forecast starts from")
        if is_own_code(model.loss) and not is_own_code(model.architecture):
            raise InputError("a forecast takes a loss of your own only with a model of your own")
        if model.pretrained and data.horizon > _LONGEST_PRETRAINED:
            raise InputError(f"a pretrained model forecasts at most {_LONGEST_PRETRAINED:,} steps")
        if model.quantiles and is_own_code(model.architecture):
            raise InputError("quantiles need one of the built-in architectures")

    @classmethod
    def label_features(cls, data: Data) -> tuple[str, ...]:
        return tuple(map(windows.feature, data.labels))

    def loss(self, model: Model) -> Loss:
        loss = getattr(losses, model.loss)
        return lambda y_true, outputs: loss(
            y_true / self._unit,
            tf.reshape(tf.transpose(outputs, [0, 2, 1]), tf.shape(y_true)) / self._unit,
        )

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y_true = tf.transpose(tf.reshape(y_true, [-1, *self.shape[::-1]]), [0, 2, 1])
        gaps = tf.math.is_nan(y_true)
        return tf.where(gaps, 0.0, y_true), tf.where(gaps, 0.0, outputs)

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = losses.finite(outputs if self.label.names[1:] else outputs[:, :, 0])
        low, high = self.label.bounds or (None, None)
        outputs = outputs if low is None else tf.maximum(outputs, low)
        outputs = outputs if high is None else tf.minimum(outputs, high)
        if not self.label.quantiles:
            return {"prediction": outputs}
        return {"prediction": outputs[..., 0], "quantiles": outputs[..., 1:]}

    def columns(self, outputs: Outputs) -> Columns:
        found = named("prediction", self.label.names, outputs["prediction"])
        for index, share in enumerate(self.label.quantiles):
            found |= named(_column(share), self.label.names, outputs["quantiles"][..., index])
        return found

    def outputs_in(self, lines: pd.DataFrame) -> Outputs:
        """Undoes `columns`, for the lines of whole windows in order."""

        def stacked(prefix: str) -> np.ndarray:
            names = list(named(prefix, self.label.names, np.empty(0)))
            return lines[names].to_numpy().reshape(-1, *self.shape)

        quantiles = [stacked(_column(share)) for share in self.label.quantiles]
        found = {"prediction": stacked("prediction")}
        return found | ({"quantiles": np.stack(quantiles, axis=3)} if quantiles else {})

    def truth(self, rows: examples.Rows) -> np.ndarray:
        """The form is `[rows, horizon, values]`."""
        return self._windows(rows).targets.astype(np.float64)

    def can_be_scored(self, rows: examples.Rows, outputs: Outputs) -> np.ndarray:
        """Returns which windows have both a forecast and a reading at some step."""
        return ~np.isnan(self.errors(self.truth(rows), outputs).reshape(len(rows), -1)).all(axis=1)

    def _windows(self, rows: examples.Rows, seasons: Iterable[str] = ()) -> Windows:
        return Windows.of_rows(rows, self.layout.pack.depth, self.label.names, seasons)

    def naive(self, rows: examples.Rows) -> dict[str, Outputs]:
        """A seasonal one gives the last reading wherever the earlier reading is absent."""
        found = self._windows(rows, frequencies.named(self.label.every or "1d").seasons)
        history = found.history[:, self.layout.targets]
        newest = history.shape[2] - 1 - np.isnan(history[:, :, ::-1]).argmin(axis=2)
        last = np.take_along_axis(history, newest[:, :, None], axis=2)[:, None, :, 0]
        last = np.where(np.isnan(last), self._mean, last).repeat(self.label.horizon, axis=1)
        return {naive_name(None): {"prediction": last}} | {
            naive_name(season): {"prediction": np.where(np.isnan(earlier), last, earlier)}
            for season, earlier in found.seasonal.items()
        }

    def sums(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        return {name: c.sum(axis=0) for name, c in self.sums_by_window(truth, outputs).items()}

    def sums_by_window(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        """Like `sums`, with a first axis for the windows."""
        has_interval = "quantiles" in outputs and len(self.label.quantiles) > 1
        return forecast_metrics.of_each_window(truth, outputs, has_interval)

    def finish(self, total: Sums) -> tuple[dict[str, float], Tables]:
        count, absolute, _ = total["by_step"]
        metrics = {name: float(value) for name, value in forecast_metrics.plain(total).items()}
        return metrics, {"error_by_step": (absolute / count)[None]}

    def usual_changes(self, rows: examples.Rows) -> np.ndarray:
        """Returns `[rows, values]` mean absolute changes over the shortest season, or one step."""
        history = self._windows(rows).history[:, self.layout.targets]
        seasons = frequencies.named(self.label.every or "1d").seasons.values()
        lag = min((length for length in seasons if length < history.shape[2]), default=1)
        return observed_mean(np.abs(history[:, :, lag:] - history[:, :, :-lag].astype(float)))

    def sums_by_series(
        self, series: np.ndarray, changes: np.ndarray, truth: np.ndarray, outputs: Outputs
    ) -> Sums:
        numbers, where = np.unique(series, return_inverse=True)
        parts = forecast_metrics.to_compare(changes, truth, outputs)
        found = forecast_metrics.summed(where, len(numbers), parts)
        return dict(zip(numbers.tolist(), found, strict=True))

    def against(self, own: Sums, naive: list[Sums]) -> dict[str, float]:
        series = [key for key in own if isinstance(key, int)]
        model, *rivals = (np.concatenate([sums[n] for n in series]) for sums in (own, *naive))
        counted = np.repeat(series, len(self.label.names)) != NO_SERIES
        found = forecast_metrics.compared(model, rivals, counted)
        return {name: float(value) for name, value in found.items()}

    def errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return observed_mean(np.abs(outputs["prediction"].reshape(truth.shape) - truth)).ravel()

    def actual_columns(self, truth: np.ndarray, outputs: Outputs) -> Columns:
        return named("actual", self.label.names, truth.astype(np.float32))

    def plots(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        quantiles = list(map(_column, self.label.quantiles))
        return ForecastPlots(self.label, quantiles, scores).of(predictions)

    def plots_by_series(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        quantiles = list(map(_column, self.label.quantiles))
        return ForecastPlots(self.label, quantiles, scores).by_series(predictions)


def naive_name(season: str | None) -> str:
    """Returns the name of the naive baseline that repeats a season, or else the last reading."""
    return f"a {season} earlier" if season else "last reading"


def _column(share: float) -> str:
    return f"q{share * 100:g}"
