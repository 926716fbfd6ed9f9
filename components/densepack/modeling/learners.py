"""Builds a network and fits it to the training rows."""

import functools
from abc import ABC, abstractmethod

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.artifacts.curves import Curves
from densepack.artifacts.layout import Layout
from densepack.core import files, imports
from densepack.modeling import architectures, descent, own_code, ridge, rocket, workers
from densepack.modeling.dataset import TrainingData
from densepack.settings.job import Settings
from densepack.settings.model import Model
from densepack.tasks.base import Loss, Task

_SOLVED_CELLS = 1 << 25  # Rows times features: the most that is solved for in memory.


class Learner(ABC):
    """A network that has been built, and the way to fit it."""

    network: keras.Model
    loss: Loss

    def __init__(
        self, settings: Settings, layout: Layout, data: TrainingData, start: list[np.ndarray] | None
    ) -> None:
        """`start` holds the weights that the network is about to be given, if there are any."""
        keras.utils.set_random_seed(settings.model.seed)
        self.model: Model = settings.model
        self.task: Task = settings.task(layout)
        self.warm = start is not None

    @staticmethod
    def of(settings: Settings) -> "type[Learner]":
        """Returns the learner for some settings."""
        own = ":" in settings.model.architecture
        return RowLearner if own else imports.load(settings.task.learner)

    @staticmethod
    def channel_order(settings: Settings) -> list[str] | None:
        """Returns the order in which the network takes the channels, if not the declared one."""
        return None

    @staticmethod
    def descends(model: Model) -> bool:
        """Whether it is sure to fit by a descent that workers can share. If not, the chief fits."""
        return False

    @abstractmethod
    def fit(self, data: TrainingData, log_dir: str) -> Curves:
        """Fits the network, and writes TensorBoard's logs into a folder."""


class RowLearner(Learner):
    """Fits by gradient descent or, for `rocket`, in closed form."""

    def __init__(
        self, settings: Settings, layout: Layout, data: TrainingData, start: list[np.ndarray] | None
    ) -> None:
        super().__init__(settings, layout, data, start)
        model, task = self.model, self.task
        if ":" in model.architecture:
            self._build = functools.partial(own_code.model, model.architecture, layout, task, data)
        else:
            self._build = functools.partial(architectures.build, model, layout, task)
        self.network = self._build()
        own = ":" in model.loss
        self.loss = own_code.loss(model.loss, self.network, task, data) if own else task.loss(model)

    @staticmethod
    def channel_order(settings: Settings) -> list[str] | None:
        """A built-in network sorts its channels, so their declared order cannot change a score."""
        return (
            None if ":" in settings.model.architecture else sorted(settings.spec.channels) or None
        )

    @staticmethod
    def descends(model: Model) -> bool:
        return model.architecture != "rocket" or bool(model.epochs)

    def fit(self, data: TrainingData, log_dir: str) -> Curves:
        model, solvable = self.model, self.model.architecture == "rocket"
        fitted, aside = descent.set_aside(data, model)
        if solvable and not self.warm:
            most = _SOLVED_CELLS // sum(self.network.get_layer("features").group_sizes)
            if data.rows <= most and not model.epochs and model.loss == self.task.losses[0]:
                return self._solve(data, most, log_dir)
            self._solve(fitted, most, log_dir)
        network = self.network
        if self.descends(model) and (strategy := workers.strategy()):
            with strategy.scope():  # Only this copy is shared, so the export is an ordinary one.
                network = self._build()
            network.set_weights(self.network.get_weights())
        lines = descent.train(network, self.loss, fitted, aside, model, log_dir, solvable)
        self.network.set_weights(network.get_weights())
        epochs = range(1, len(lines["training rows"]) + 1)
        return Curves(x_label="epoch", y_label="loss", x=list(epochs), lines=lines)

    def _solve(self, data: TrainingData, most_rows: int, log_dir: str) -> Curves:
        network = self.network
        features, labels, weights = data.sample(most_rows)
        below = [
            layer.output
            for name in ("rows", "side")
            for layer in network.layers
            if layer.name == name
        ]
        given = tf.nest.flatten(keras.Model(network.input, below)(features))
        curve = rocket.fit(
            network.get_layer("features"),
            network.get_layer("head"),
            [tensor.numpy() for tensor in given],
            self.task.linear_targets(labels),
            weights,
            logits=self.task.has_classes,
        ).curve
        with tf.summary.create_file_writer(files.join(log_dir, "ridge")).as_default():
            for step, error in enumerate(curve):
                tf.summary.scalar("leave_one_out_error_by_penalty", error, step)
        lines, x = {"each training row, left out in turn": curve}, ridge.PENALTIES.tolist()
        return Curves(x_label="penalty", y_label="squared error", x=x, lines=lines, log_x=True)
