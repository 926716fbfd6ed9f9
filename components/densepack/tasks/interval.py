"""`task: interval`. The network gives a grid of candidate boxes along the row."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Layout, moments_of
from densepack.artifacts.scores import Scores
from densepack.core.deferred import tf
from densepack.core.errors import InputError
from densepack.settings.data import Data
from densepack.settings.model import Model
from densepack.settings.packing import Packing
from densepack.tasks.base import TRIVIAL, Columns, Loss, Outputs, Plots, Sums, Tables, Task
from densepack.tasks.grid import Grid, overlap

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Interval(Task):
    """Finds whether a row holds an event, and where it starts and ends."""

    # The rocket architecture pools positions away, so it cannot find an interval.
    architectures = ("conv", "linear", "mlp")
    losses = ("iou", "mse")
    metrics = ("mean_iou", "accuracy")
    error_name = "shortfall in overlap (1 - IoU)"

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.grid = Grid(layout.pack.length)
        self.shape = self.grid.shape

    @classmethod
    def check(cls, data: Data, pack: Packing, model: Model) -> None:
        if len(data.labels) != 2:
            raise InputError("model.task: interval needs data.label: [start, end]")

    @classmethod
    def labelled(cls, targets: np.ndarray) -> np.ndarray:
        """A blank label means that the row has no event, which is worth learning too."""
        return np.ones(len(targets), bool)

    @classmethod
    def label_faults(cls, targets: np.ndarray, length: int) -> dict[int, str]:
        start, end = targets.T
        fine = np.isnan(targets).all(axis=1) | ((start >= 0) & (start < end) & (end <= length))
        return {
            row: f"{start[row]:g} to {end[row]:g} is no interval; start and end are positions in "
            f"the row, from 0 to {length}, with start before end, or both blank"
            for row in np.flatnonzero(~fine)[:1].tolist()
        }

    def loss(self, model: Model) -> Loss:
        return functools.partial(self.grid.loss, squared=model.loss == "mse")

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"prediction": self.grid.best(outputs)}

    def columns(self, outputs: Outputs) -> Columns:
        return dict(zip(("start", "end", "confidence"), outputs["prediction"].T, strict=True))

    def naive(self, rows: Rows) -> dict[str, Outputs]:
        """The naive baseline is the mean interval, as confident as events are common."""
        targets = moments_of(self.label.targets)
        usual = [*targets.mean, targets.count[0] / targets.rows]
        return {TRIVIAL: {"prediction": np.tile(usual, (len(rows), 1))}}

    def sums(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        event, alarm, iou = _compare(truth, outputs)
        scored = event | alarm  # A row that is rightly left alone has no overlap to score.
        return {"counts": np.array([len(truth), (event == alarm).sum(), scored.sum(), iou.sum()])}

    def finish(self, total: Sums) -> tuple[dict[str, float], Tables]:
        rows, right, scored, iou = total["counts"]
        return {"mean_iou": iou / scored, "accuracy": right / rows}, {}

    def errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        event, alarm, iou = _compare(truth, outputs)
        return np.where(event | alarm, 1 - iou, np.nan)

    def actual_columns(self, truth: np.ndarray, outputs: Outputs) -> Columns:
        return {"actual_start": truth[:, 0], "actual_end": truth[:, 1]}

    def plots(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        def draw(axes: Axes) -> None:
            axes.hist(overlaps, bins=20, range=(0, 1))
            axes.set(xlabel="intersection over union", ylabel="eval rows")

        overlaps = 1 - predictions["error"].dropna()
        return {"Overlap with the true intervals": draw} if len(overlaps) else {}


def _compare(truth: np.ndarray, outputs: Outputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rows with an event, those with an alarm, and the overlap where there are both."""
    start, end, confidence = outputs["prediction"].astype(np.float64).T
    event, alarm = ~np.isnan(truth[:, 0]), confidence >= 0.5
    return event, alarm, np.where(event & alarm, overlap(start, end, *truth.T), 0)
