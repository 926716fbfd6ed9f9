"""What a model's output means for each task: its shape, its loss and its served form."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from densepack.layout import Layout, moments_of
from densepack.modeling import losses
from densepack.modeling.grid import Grid
from densepack.recipe import Model

# Takes float32 [batch, label columns] and the model's output, and returns [batch].
Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Task(ABC):
    """The meaning of a model's output."""

    shape: tuple[int, ...]  # of the output for one row

    @abstractmethod
    def loss(self, settings: Model) -> Loss:
        """Returns the built-in loss that the settings name."""

    @abstractmethod
    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the signature's outputs, in the user's own terms."""

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the two arguments of a user's loss."""
        return y_true, outputs


class Classification(Task):
    """The output is one logit for each class, and the label is the class's index."""

    def __init__(self, layout: Layout) -> None:
        self._classes = list(layout.trained_label.classes)
        self.shape = (len(self._classes),)

    def loss(self, settings: Model) -> Loss:
        return lambda y_true, outputs: tf.nn.sparse_softmax_cross_entropy_with_logits(
            *self.for_custom_loss(y_true, outputs)
        )

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.cast(y_true[:, 0], tf.int32), outputs

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        every = tf.cast(tf.zeros_like(outputs), tf.int32) + tf.range(len(self._classes))
        return {
            "prediction": tf.gather(self._classes, tf.argmax(outputs, 1, output_type=tf.int32)),
            "probabilities": tf.nn.softmax(outputs),
            "classes": tf.gather(self._classes, every),
        }


class Regression(Task):
    """The output is each target's z-score, so that training does not depend on its units."""

    def __init__(self, layout: Layout) -> None:
        targets = moments_of(layout.trained_label.targets)
        std = np.where(targets.std > 0, targets.std, 1)
        self.shape = std.shape
        self.mean, self.std = targets.mean.astype(np.float32), std.astype(np.float32)
        self._unit = float(np.sqrt(np.mean(std**2)))

    def loss(self, settings: Model) -> Loss:
        cap = settings.loss_cap / self._unit if settings.loss_cap else 1.0
        built_in: dict[str, Loss] = {
            "mse": losses.mse,
            "mae": losses.mae,
            "capped_mse": functools.partial(losses.capped_mse, cap=cap),
        }
        loss = built_in[settings.loss or "mse"]
        # All targets share one unit, so they weigh in the loss as they do in the metrics.
        return lambda y_true, outputs: loss(
            (y_true - self.mean) / self._unit, outputs * (self.std / self._unit)
        )

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y_pred, gaps = self._in_units(outputs), tf.math.is_nan(y_true)
        return tf.where(gaps, self.mean, y_true), tf.where(gaps, self.mean, y_pred)

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        prediction = self._in_units(outputs)
        return {"prediction": prediction[:, 0] if self.shape == (1,) else prediction}

    def _in_units(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs * self.std + self.mean


class Interval(Task):
    """The output is a grid of candidate boxes."""

    def __init__(self, layout: Layout) -> None:
        self._grid = Grid(layout.pack.length)
        self.shape = self._grid.shape

    def loss(self, settings: Model) -> Loss:
        return functools.partial(self._grid.loss, squared=settings.loss == "mse")

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"prediction": self._grid.best(outputs)}


def task_of(layout: Layout) -> Task:
    """Returns the task of a layout that has its label."""
    kinds: dict[str, Callable[[Layout], Task]] = {
        "classification": Classification,
        "regression": Regression,
        "interval": Interval,
    }
    return kinds[layout.trained_label.task](layout)
