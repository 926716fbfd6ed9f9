"""Builds a network and fits it to the training rows."""

import functools
from abc import ABC, abstractmethod

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.artifacts.curves import Curves
from densepack.artifacts.layout import Layout
from densepack.core import files
from densepack.job.resolved import Job
from densepack.modeling import architectures, descent, own_code, ridge, rocket, workers
from densepack.modeling.dataset import TrainingData
from densepack.settings.model import Model, is_own_code
from densepack.tasks.base import Loss, Task

_SOLVED_CELLS = 1 << 25  # Rows times features: the most that is solved for in memory.
_MOST_ROWS_AT_ONCE, _MOST_ROWS_IN_BATCHES = 3000, 50_000


class Learner(ABC):
    """A network that has been built, and the way to fit it."""

    network: keras.Model
    loss: Loss

    def __init__(
        self, job: Job, layout: Layout, data: TrainingData, start: list[np.ndarray] | None
    ) -> None:
        """`start` holds the weights that the network is about to be given, if there are any."""
        keras.utils.set_random_seed(job.model.seed)
        self.model: Model = job.model
        self.task: Task = job.task(layout)
        self.warm = start is not None

    @staticmethod
    def of(job: Job) -> "type[Learner]":
        """Returns the learner for some settings."""
        from densepack.modeling.forecasting.learner import ForecastLearner

        own = is_own_code(job.model.architecture)
        return ForecastLearner if job.task.looks_ahead and not own else RowLearner

    @staticmethod
    def channel_order(job: Job) -> list[str] | None:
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
        self, job: Job, layout: Layout, data: TrainingData, start: list[np.ndarray] | None
    ) -> None:
        super().__init__(job, layout, data, start)
        model, task = self.model, self.task
        if is_own_code(model.architecture):
            self._build = functools.partial(own_code.model, model.architecture, layout, task, data)
        else:
            self._build = functools.partial(architectures.build, model, layout, task)
        self.network = self._build()
        own = is_own_code(model.loss)
        self.loss = own_code.loss(model.loss, self.network, task, data) if own else task.loss(model)

    @staticmethod
    def channel_order(job: Job) -> list[str] | None:
        """A built-in network sorts its channels, so their declared order cannot change a score."""
        return None if is_own_code(job.model.architecture) else sorted(job.spec.channels) or None

    @staticmethod
    def descends(model: Model) -> bool:
        return model.architecture != "rocket" or bool(model.epochs)

    def fit(self, data: TrainingData, log_dir: str) -> Curves:
        model, solvable = self.model, self.model.architecture == "rocket"
        fitted, aside = descent.set_aside(data, model)
        if solvable and not self.warm:
            if not model.epochs and model.loss == self.task.losses[0] and self._is_enough(data):
                return self._solve(data, log_dir)
            self._solve(fitted, log_dir)
        network = self.network
        if self.descends(model) and (strategy := workers.strategy()):
            with strategy.scope():  # Only this copy is shared, so the export is an ordinary one.
                network = self._build()
            network.set_weights(self.network.get_weights())
        lines = descent.train(network, self.loss, fitted, aside, model, log_dir, solvable)
        self.network.set_weights(network.get_weights())
        epochs = range(1, len(lines["training rows"]) + 1)
        return Curves(x_label="epoch", y_label="loss", x=list(epochs), lines=lines)

    def _is_enough(self, data: TrainingData) -> bool:
        """Whether the closed form takes in so many of the rows that descent would add little."""
        return not self._has_gaps or data.rows <= self._rows_that_fit

    @property
    def _has_gaps(self) -> bool:
        return any(target.missing for target in self.task.label.targets)

    @property
    def _rows_that_fit(self) -> int:
        return _SOLVED_CELLS // sum(self.network.get_layer("features").group_sizes)

    def _solve(self, data: TrainingData, log_dir: str) -> Curves:
        network, task = self.network, self.task
        layer, head = network.get_layer("features"), network.get_layer("head")
        in_batches = data.rows > _MOST_ROWS_AT_ONCE and not self._has_gaps
        given, labels, weights = data.sample(
            rocket.CHOICE_ROWS if in_batches else self._rows_that_fit
        )
        below = [n.output for name in ("rows", "side") for n in network.layers if n.name == name]
        inputs = [t.numpy() for t in tf.nest.flatten(keras.Model(network.input, below)(given))]
        solution = rocket.fit(
            layer, head, inputs, task.linear_targets(labels), weights, task.has_classes
        )
        title, penalties = "each training row, left out in turn", ridge.PENALTIES
        if in_batches:
            features = keras.Model(network.input, layer.output)
            rows = (
                data.at_most(_MOST_ROWS_IN_BATCHES).batches(64).map(lambda x, *y: (features(x), *y))
            )
            batches = rows.rebatch(2048).as_numpy_iterator()
            solution = rocket.refit(
                head, ((x, task.linear_targets(y), w) for x, y, w in batches), task.has_classes
            )
            title, penalties = "training rows that were set aside", ridge.BATCH_PENALTIES
        with tf.summary.create_file_writer(files.join(log_dir, "ridge")).as_default():
            for step, error in enumerate(solution.curve):
                tf.summary.scalar("held_out_error_by_penalty", error, step)
        lines = {title: solution.curve}
        return Curves(
            x_label="penalty",
            y_label="squared error",
            x=penalties.tolist(),
            lines=lines,
            log_x=True,
        )
