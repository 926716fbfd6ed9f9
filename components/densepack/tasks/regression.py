"""`task: regression`. The network gives each target's z-score, so its units do not matter."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Layout, moments_of
from densepack.artifacts.scores import Scores
from densepack.core.deferred import tf
from densepack.settings.model import Model
from densepack.tasks import losses
from densepack.tasks.base import (
    TRIVIAL,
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

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


_MOST_POINTS = 5000
_MOST_PLOTS = 3


class Regression(Task):
    """Predicts one or more numbers for each row."""

    losses = ("mse", "mae", "capped_mse")
    metrics = ("mae", "rmse", "r2")
    lower_is_better = ("mae", "rmse")
    error_name = "absolute error"
    label_in_units = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        targets = moments_of(self.label.targets)
        std = np.where(targets.std > 0, targets.std, 1)
        self.shape = std.shape
        self._mean, self._std = targets.mean.astype(np.float32), std.astype(np.float32)
        self._unit = float(np.sqrt(np.mean(std**2)))

    def loss(self, model: Model) -> Loss:
        loss = getattr(losses, model.loss)
        if model.loss_cap:
            loss = functools.partial(loss, cap=model.loss_cap / self._unit)
        # All targets share one unit, so they weigh in the loss as they do in the metrics.
        return lambda y_true, outputs: loss(
            (y_true - self._mean) / self._unit, outputs * (self._std / self._unit)
        )

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y_pred, gaps = self._in_units(outputs), tf.math.is_nan(y_true)
        return tf.where(gaps, self._mean, y_true), tf.where(gaps, self._mean, y_pred)

    def linear_targets(self, labels: np.ndarray) -> np.ndarray:
        return (labels - self._mean) / self._std

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        prediction = losses.finite(self._in_units(outputs))
        return {"prediction": prediction[:, 0] if self.shape == (1,) else prediction}

    def _in_units(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs * self._std + self._mean

    def columns(self, outputs: Outputs) -> Columns:
        return named("prediction", self.label.names, outputs["prediction"])

    def naive(self, rows: Rows) -> dict[str, Outputs]:
        """The naive baseline is the mean of the training rows."""
        mean = moments_of(self.label.targets).mean
        return {TRIVIAL: {"prediction": np.tile(mean, (len(rows), 1))}}

    def sums(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        observed = ~np.isnan(truth)
        error = np.where(observed, outputs["prediction"].reshape(truth.shape) - truth, 0)
        offset = np.where(observed, truth - self._mean, 0)
        return {"errors": np.stack([observed, np.abs(error), error**2, offset, offset**2]).sum(1)}

    def finish(self, total: Sums) -> tuple[dict[str, float], Tables]:
        count, absolute, squared, offset, offset_squared = total["errors"]
        spread = offset_squared - offset**2 / count
        varied = spread > 1e-12 * offset_squared
        return {
            "mae": absolute.sum() / count.sum(),
            "rmse": np.sqrt(squared.sum() / count.sum()),
            "r2": (1 - squared / spread)[varied].sum() / varied.sum(),
        }, {}

    def errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return observed_mean(np.abs(outputs["prediction"].reshape(truth.shape) - truth))

    def actual_columns(self, truth: np.ndarray, outputs: Outputs) -> Columns:
        return named("actual", self.label.names, truth)

    def plots(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        def draw(name: str, points: pd.DataFrame, axes: Axes) -> None:
            shown = points.iloc[:: -(-len(points) // _MOST_POINTS)].to_numpy()
            axes.scatter(shown[:, 0], shown[:, 1], s=9, alpha=0.5, linewidths=0, rasterized=True)
            axes.axline((shown[0, 0],) * 2, slope=1, color="black", lw=0.6)
            axes.set(xlabel=f"actual {name[:30]}", ylabel="predicted")

        found: Plots = {}
        for name in self.label.names[:_MOST_PLOTS]:
            suffix = f"_{name}" if self.label.names[1:] else ""
            if len(points := predictions[[f"actual{suffix}", f"prediction{suffix}"]].dropna()):
                found[f"Predicted against actual: {name}"] = functools.partial(draw, name, points)
        return found
