"""What every task has to say."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Layout
from densepack.artifacts.scores import Scores
from densepack.core.deferred import tf
from densepack.core.names import fold
from densepack.settings.data import Data
from densepack.settings.model import Model
from densepack.settings.packing import Packing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


# Takes float32 `[batch, label values]` and the network's output, and returns `[batch]`.
Loss = Callable[["tf.Tensor", "tf.Tensor"], "tf.Tensor"]
Outputs = dict[str, np.ndarray]  # The numbers among a signature's outputs, by name.
Columns = dict[str, np.ndarray]
Sums = dict[Hashable, Any]  # Arrays that add up over batches of rows.
Tables = dict[str, np.ndarray]
Plots = dict[str, Callable[["Axes"], object]]  # Functions that draw, by the plot's title.

TRIVIAL = "trivial guess"
NO_SERIES = -1  # The series of rows that count in pooled figures alone.


class Task(ABC):
    """A kind of prediction. The class speaks before training, and an instance for one model."""

    # Of the architectures and of the losses, the first is the default.
    architectures: ClassVar[tuple[str, ...]] = ("rocket", "linear", "mlp", "conv")
    losses: ClassVar[tuple[str, ...]]
    metrics: ClassVar[tuple[str, ...]]  # The first one ranks slices.
    lower_is_better: ClassVar[tuple[str, ...]] = ()
    error_name: ClassVar[str]  # What `errors` gives, in words.
    packing: ClassVar[dict[str, str]] = {}  # The task's own defaults for `pack`.
    hidden: ClassVar[tuple[int, ...]] = (64,)
    options: ClassVar[tuple[str, ...]] = ()  # Keys of `model` that only this task takes.
    looks_ahead: ClassVar[bool] = False  # Whether the label is the readings after a window.
    has_classes: ClassVar[bool] = False  # Whether the label is text. Otherwise it is numbers.
    label_in_units: ClassVar[bool] = False  # Whether it is a quantity, as the readings are.

    shape: tuple[int, ...]  # Of the network's output for one row.
    grid: Any = None  # Set where the output is laid along the row.
    lines_per_row = 1  # In what `predict` writes.

    def __init__(self, layout: Layout) -> None:
        self.layout, self.label = layout, layout.trained_label

    # Before training

    @classmethod  # noqa: B027
    def check(cls, data: Data, pack: Packing, model: Model) -> None:
        """Raises `InputError` if the settings do not suit the task."""

    @classmethod
    def label_features(cls, data: Data) -> tuple[str, ...]:
        """Returns the features of the Examples artifact that hold the label."""
        return data.labels

    @classmethod
    def labelled(cls, targets: np.ndarray) -> np.ndarray:
        """Returns which rows of `[rows, label values]` numbers can be learnt from."""
        return ~np.isnan(targets).all(axis=1)

    @classmethod
    def label_faults(cls, targets: np.ndarray, length: int) -> dict[int, str]:
        """Returns what is wrong with some of those rows, by their numbers."""
        return {}

    # Training and serving

    @abstractmethod
    def loss(self, model: Model) -> Loss:
        """Returns the built-in loss that the settings name."""

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the two arguments of a user's loss."""
        return y_true, outputs

    def linear_targets(self, labels: np.ndarray) -> np.ndarray:
        """Returns what a least-squares fit should aim the network's output at."""
        return labels

    @abstractmethod
    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the signature's outputs, in the user's own terms."""

    @abstractmethod
    def columns(self, outputs: Outputs) -> Columns:
        """Returns what `predict` writes."""

    # Judging

    def truth(self, rows: Rows) -> np.ndarray:
        """Returns the rows' labels, in the form that the methods below take."""
        return rows.numbers(self.label.names).astype(np.float64)

    @abstractmethod
    def naive(self, rows: Rows) -> dict[str, Outputs]:
        """Returns the outputs of each naive baseline, by its name."""

    @abstractmethod
    def sums(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        """Measures one batch."""

    @abstractmethod
    def finish(self, total: Sums) -> tuple[dict[str, float], Tables]:
        """Returns the metrics, with NaN for an undefined one, and the tables for the plots."""

    @classmethod
    def badness(cls, metrics: Mapping[str, float | None]) -> float:
        """Returns a key that sorts sets of metrics from the best to the worst."""
        value = metrics[cls.metrics[0]]
        if value is None or np.isnan(value):
            return np.inf
        return value if cls.metrics[0] in cls.lower_is_better else -value

    def usual_changes(self, rows: Rows) -> np.ndarray:
        """Returns what `sums_by_series` needs to know of each row's history."""
        return np.empty((len(rows), 0))

    def sums_by_series(
        self, series: np.ndarray, changes: np.ndarray, truth: np.ndarray, outputs: Outputs
    ) -> Sums:
        """Measures one batch for `against`, given the number of each row's series."""
        return {}

    def against(self, own: Sums, naive: list[Sums]) -> dict[str, float]:
        """Returns the metrics that compare a model with the naive baselines."""
        return {}

    @abstractmethod
    def errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """Returns how wrong each line of `columns` is, with NaN where that is unknown."""

    def misses(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """Like `errors`, but their mean is the first metric, or what that falls short of 1."""
        return self.errors(truth, outputs)

    def in_order_of(self, other: Task, outputs: Outputs) -> Outputs:
        """Returns this model's outputs with its targets in the order of another's."""
        if not (self.label_in_units and self.label.names[1:]):
            return outputs
        own = [fold(name) for name in self.label.names]
        order = [own.index(fold(name)) for name in other.label.names]
        return {kind: cells.take(order, axis=len(self.shape)) for kind, cells in outputs.items()}

    @abstractmethod
    def actual_columns(self, truth: np.ndarray, outputs: Outputs) -> Columns:
        """Returns what the eval predictions hold beside `columns`."""

    # Reporting

    @abstractmethod
    def plots(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        """Returns the pictures of the model's errors."""

    def plots_by_series(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        """Returns pictures by their series' names, of which the reader picks one."""
        return {}

    def text_tables(self, scores: Scores) -> dict[str, list[list[str]]]:
        """Returns tables of the model's errors, by title. The first row of each is its header."""
        return {}


def added(total: Sums, more: Sums) -> Sums:
    """Returns the sums of both."""
    return total | {key: total[key] + part if key in total else part for key, part in more.items()}


def named(prefix: str, names: Sequence[str], values: np.ndarray) -> Columns:
    """Returns `[lines, names]` values as columns. A single one is called by the prefix alone."""
    titles = [f"{prefix}_{name}" for name in names] if names[1:] else [prefix]
    return dict(zip(titles, values.reshape(-1, len(names)).T, strict=True))


def observed_mean(values: np.ndarray) -> np.ndarray:
    """Returns the mean over the last axis of what is not NaN, and NaN where nothing is."""
    count = (~np.isnan(values)).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(count, count, np.nan)
