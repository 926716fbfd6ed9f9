"""Gradient descent for the forecaster's small networks, on rows that are all in memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.core import progress
from densepack.settings.model import Model

_MOST_STEPS, _MOST_EPOCHS = 12_000, 100
_PATIENCE = 6  # In checks.
_WEIGHT_DECAY = 0.02
_MOST_CHECKED_ROWS = 1 << 15

# Takes some rows' arrays and whether it is training, and returns their mean loss.
Objective = Callable[[Sequence[tf.Tensor], bool], tf.Tensor]


@dataclass
class Run:
    """How a descent went."""

    best_step: int = 0
    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # On the rows set aside, after those steps.


def train(
    layer: keras.layers.Layer,
    objective: Objective,
    rows: Sequence[np.ndarray],
    model: Model,
    aside: Sequence[np.ndarray] | None = None,
    steps: int | None = None,
) -> Run:
    """Trains for so many steps or, with rows set aside, while that lowers the loss on them.

    The layer ends with a running mean of its weights, which needs no schedule for the rate.
    """
    count = len(rows[0])
    size = model.batch_size or int(np.clip(count // 16, 16, 512))
    per_epoch = math.ceil(count / size)
    if model.epochs:
        steps = model.epochs * per_epoch
    most = steps or min(_MOST_STEPS, _MOST_EPOCHS * per_epoch)
    between = int(np.clip(per_epoch // 2, 20, 250))
    variables, rate = layer.trainable_variables, model.learning_rate or 2e-3
    means = [tf.Variable(variable) for variable in variables]
    optimizer = keras.optimizers.legacy.Adam(rate)

    def step(batch: Sequence[tf.Tensor]) -> None:
        with tf.GradientTape() as tape:
            loss = objective(batch, True)
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, variables))
        optimizer.apply_gradients(zip(gradients, variables, strict=True))
        share = 9 / (10 + tf.cast(optimizer.iterations, tf.float32))
        for mean, variable in zip(means, variables, strict=True):
            variable.assign(variable * (1 - rate * _WEIGHT_DECAY))
            mean.assign_add(share * (variable - mean))

    @tf.function(autograph=False)
    def take_steps(batches: Sequence[tf.Tensor]) -> None:
        def body(number: tf.Tensor) -> tuple[tf.Tensor]:
            step([part[number] for part in batches])
            return (number + 1,)

        tf.while_loop(
            lambda number: number < tf.shape(batches[0])[0], body, [0], parallel_iterations=1
        )

    def swap() -> None:
        for mean, variable in zip(means, variables, strict=True):
            held = variable.numpy()
            variable.assign(mean)
            mean.assign(held)

    rng, run, best = np.random.default_rng(model.seed), Run(), layer.get_weights()
    if aside:
        checked = rng.permutation(len(aside[0]))[:_MOST_CHECKED_ROWS]
        aside = [tf.constant(part[checked]) for part in aside]
        run = Run(0, [0], [float(objective(aside, False))])
    between = min(between, max(1, (1 << 24) // (size * rows[0].shape[1])))
    for done in range(between, most + between, between):
        progress.working("Trainer", done, most)
        chosen = rng.integers(count, size=(between, size))
        take_steps([tf.constant(part[chosen]) for part in rows])
        swap()
        if aside:
            run.steps.append(done)
            run.losses.append(float(objective(aside, False)))
        if not aside or model.epochs or run.losses[-1] < min(run.losses[:-1]):
            run.best_step, best = done, layer.get_weights()
        swap()
        if done - run.best_step >= max(_PATIENCE * between, run.best_step // 4):
            break
    layer.set_weights(best)
    return run
