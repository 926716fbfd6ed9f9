"""Dense layers over a case's features and its series' embedding, beside a linear path.

The weights are the embedding, and then a kernel and a bias for each layer.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack._upstream.tf_data import untuned
from densepack.modeling import training
from densepack.modeling.forecasting.base import Cases
from densepack.settings.model import Model
from densepack.tasks.base import Loss

EMBEDDING = 16
_FAR = 20.0  # The inputs are cut off at so many spreads.
_MOST_STEPS, _MOST_PASSES, _PATIENCE = 12_000, 100, 6
_WEIGHT_DECAY, _DROPOUT, _MASKS = 0.02, 0.1, 2048
_MOST_VALIDATED = 1 << 15


def initial(
    series: int, width: int, hidden: Sequence[int], outputs: int, seed: int
) -> list[np.ndarray]:
    """Returns weights whose output is 0. The hidden layers have Glorot's uniform start."""
    rng, sizes = np.random.default_rng(seed), [width + EMBEDDING, *hidden]
    weights = [np.zeros((series + 1, EMBEDDING))]
    for shape in zip(sizes, hidden, strict=False):
        weights += [rng.uniform(-1, 1, shape) * math.sqrt(6 / sum(shape)), np.zeros(shape[1])]
    weights += [np.zeros((sizes[-1] + width, outputs)), np.zeros(outputs)]
    return [array.astype(np.float32) for array in weights]


def apply(
    weights: Sequence[Any], features: tf.Tensor, series: tf.Tensor, noisy: bool = False
) -> tf.Tensor:
    """Returns `[cases, outputs]`. Training is `noisy`: it drops some units."""
    embedding, *layers, kernel, bias = weights
    features = tf.clip_by_value(features, -_FAR, _FAR)
    hidden = tf.concat([features, tf.gather(embedding, series)], axis=1)
    for layer, offset in zip(layers[::2], layers[1::2], strict=True):
        hidden = tf.nn.relu(tf.nn.bias_add(hidden @ layer, offset))
        hidden = _dropout(hidden) if noisy else hidden
    return tf.nn.bias_add(tf.concat([hidden, features], axis=1) @ kernel, bias)


def _dropout(hidden: tf.Tensor) -> tf.Tensor:
    """Each case draws one of many fixed masks. A draw for each unit would take half of a step."""
    kept = np.random.default_rng(0).random((_MASKS, hidden.shape[1])) >= _DROPOUT
    drawn = tf.random.uniform(tf.shape(hidden)[:1], 0, _MASKS, tf.int32)
    return hidden * tf.gather(np.float32(kept / kept.mean(axis=0)), drawn)


def train(
    start: list[np.ndarray],
    loss: Loss,
    cases: Cases,
    until: Cases | int,
    model: Model,
    log_dir: str | None = None,
    most_steps: int = _MOST_STEPS,
) -> tuple[list[np.ndarray], int, dict[int, float]]:
    """Trains for so many steps, or for as long as that lowers the loss on validation cases.

    Returns:
        The weights, the steps behind them, and the validation loss after so many steps.
    """
    count, rng = len(cases.actual), np.random.default_rng(model.seed)
    size = model.batch_size or int(np.clip(count // 16, 16, 512))
    one_pass, validation = math.ceil(count / size), None
    if model.epochs:
        total = one_pass * model.epochs
    elif isinstance(until, int):
        total = until
    else:
        total, chosen = min(most_steps, _MOST_PASSES * one_pass), rng.permutation(len(until.actual))
        validation = untuned(tf.data.Dataset.from_tensors(_pair(until, chosen[:_MOST_VALIDATED])))
    steps = int(np.clip(one_pass // 2, 20, 250))
    at_once = int(np.clip((1 << 22) // (size * cases.features.shape[1]), 1, steps))

    def draws() -> Iterator[Any]:
        while True:
            yield _pair(cases, rng.integers(count, size=(at_once, size)))

    specs = tf.nest.map_structure(tf.type_spec_from_value, next(draws()))
    batches = tf.data.Dataset.from_generator(draws, output_signature=specs).prefetch(1).unbatch()
    schedule = training.Schedule(
        math.ceil(total / steps), steps, model.learning_rate or 2e-3, _PATIENCE
    )
    network = _Averaged(start, schedule.rate)
    history = training.train(network, loss, untuned(batches), validation, schedule, log_dir)
    curve = enumerate(history.losses.get("validation rows", []), start=1)
    weights = [mean.numpy() for mean in network.means]
    return weights, history.epochs * steps, {epoch * steps: found for epoch, found in curve}


def _pair(cases: Cases, chosen: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    return (cases.features[chosen], cases.series[chosen][..., None]), cases.actual[chosen]


class _Averaged(keras.Model):
    """Predicts with a running mean of the weights that it trains, which spares the rate a decay."""

    def __init__(self, start: list[np.ndarray], rate: float) -> None:
        super().__init__()
        self.moving = [tf.Variable(array) for array in start]
        self.means = [tf.Variable(array, trainable=False) for array in start]
        self._kept, self.built = 1 - rate * _WEIGHT_DECAY, True

    def call(self, given: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        return apply(self.moving if training else self.means, given[0], given[1][:, 0], training)

    @tf.function  # Keras would trace it four times.
    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        share = 9 / (10 + tf.cast(self.optimizer.iterations, tf.float32))
        for mean, moving in zip(self.means, self.moving, strict=True):
            mean.assign_add(share * (moving.assign(moving * self._kept) - mean))
        return logs
