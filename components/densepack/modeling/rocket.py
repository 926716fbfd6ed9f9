"""The default model: many fixed features of the row, under a linear head fitted in closed form.

The features come in four groups:

- `values`: the packed values themselves.
- `levels`: each value cut into soft steps, so that the head can bend its response to a column.
- `windows`: the same steps over moving means of several widths, which see through noise.
- `kernels`: how often each of some random dilated convolutions exceeds a threshold, anywhere in
  the row. This is the idea of ROCKET (Dempster, Petitjean and Webb, 2020).

Side features, if there are any, are a fifth group. Leave-one-out error on the training rows chooses
how much each group weighs, and the penalty.
"""

import math
from collections.abc import Iterable

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.modeling import probabilities, ridge

_STEPS = (-1.5, -0.5, 0.5, 1.5)  # the middle of each step, in standard deviations
_WINDOWS = (3, 6, 12, 24, 48)  # for a row of up to _NOMINAL values; longer rows get wider ones
_NOMINAL = 288
_TAPS, _DILATIONS, _KERNELS = 9, 6, 48
CHOICE_ROWS = 1024
# The weights of values, levels, windows and kernels. The first stands unless another is clearly
# better. `benchmarks/selection.py` compares them by cross-validation on training rows.
MIXES = (
    (0.02, 0.1, 1.0, 0.05),  # a noisy series whose events keep their time of day
    (0.1, 1.0, 0.1, 0.1),  # a table of unrelated columns
    (0.02, 0.0, 0.1, 1.0),  # shapes that may lie anywhere
    (1.0, 0.0, 0.01, 0.0),  # a linear relation
)
SIDE_WEIGHTS = (0.1, 0.003, 3.0)  # The same for the side features, beside the chosen mix.


class FixedFeatures(keras.layers.Layer):
    """Maps `[batch, length, channels]` to `[batch, features]`. Only `adapt` and `fit` change it."""

    def __init__(self, value_channels: int, seed: int, side_width: int = 0) -> None:
        super().__init__(trainable=False, name="features")
        self._side_width = side_width
        self._value_channels = value_channels  # the rest are the mask's
        self._seed = seed

    def build(self, input_shape: tf.TensorShape) -> None:
        _, self._length, self._channels = input_shape
        self._pool = math.ceil(self._length * self._value_channels / _NOMINAL)
        self._widths = [w * self._pool for w in _WINDOWS if 2 * w * self._pool <= self._length]
        self._pooled = math.ceil(self._length / min(self._pool, self._length))
        reach = max(1, (self._pooled - 1) / (_TAPS - 1))
        self._dilations = sorted({int(d) for d in np.geomspace(1, reach, _DILATIONS)})

        shape = len(self._dilations), _TAPS, self._channels, _KERNELS
        taps = np.random.default_rng(self._seed).normal(size=shape)
        taps -= taps.mean(axis=1, keepdims=True)
        self.kernels = self._fixed("kernels", taps.reshape(shape[0], -1, _KERNELS))
        self.thresholds = self._fixed("thresholds", np.zeros((shape[0], _KERNELS)))

        smooth = self._smooth(tf.zeros([1, self._length, self._channels]))
        self._levels = self._pooled * self._value_channels
        self.smooth_mean = self._fixed("smooth_mean", np.zeros(smooth.shape[1]))
        self.smooth_gain = self._fixed("smooth_gain", np.ones(smooth.shape[1]))
        self.group_sizes = [
            self._length * self._channels,
            self._levels * len(_STEPS),
            (smooth.shape[1] - self._levels) * len(_STEPS),
            shape[0] * _KERNELS,
            self._side_width,
        ]
        self.mean = self._fixed("mean", np.zeros(sum(self.group_sizes)))
        self.gain = self._fixed("gain", np.ones(sum(self.group_sizes)))

    def _fixed(self, name: str, initial: np.ndarray) -> tf.Variable:
        return self.add_weight(
            name, initial.shape, initializer=lambda *_, **__: np.float32(initial), trainable=False
        )

    def call(self, rows: tf.Tensor, side: tf.Tensor | None = None) -> tf.Tensor:
        smooth = (self._smooth(rows) - self.smooth_mean) * self.smooth_gain
        # A soft threshold keeps the share continuous, so that TFLite's rounding cannot flip it.
        shares = [
            tf.reduce_mean(tf.nn.relu6(response - self.thresholds[index]), axis=1)
            for index, response in enumerate(self._responses(rows))
        ]
        features = [_flat(rows), soft_steps(smooth), *shares, *([] if side is None else [side])]
        return (tf.concat(features, axis=1) - self.mean) * self.gain

    def _shorten(self, rows: tf.Tensor) -> tf.Tensor:
        width = min(self._pool, self._length)
        return tf.nn.avg_pool1d(rows, width, width, "SAME") if width > 1 else rows

    def _smooth(self, rows: tf.Tensor) -> tf.Tensor:
        values = rows[:, :, : self._value_channels]
        means = [tf.nn.avg_pool1d(values, width, width // 2, "VALID") for width in self._widths]
        return tf.concat([_flat(part) for part in (self._shorten(values), *means)], axis=1)

    def _responses(self, rows: tf.Tensor) -> list[tf.Tensor]:
        """Returns `[batch, positions, kernels]` for each dilation."""
        rows, responses = self._shorten(rows), []
        for index, dilation in enumerate(self._dilations):
            padded = tf.pad(rows, [[0, 0], [_TAPS // 2 * dilation] * 2, [0, 0]])
            taps = [padded[:, t * dilation : t * dilation + self._pooled] for t in range(_TAPS)]
            windows = tf.reshape(tf.concat(taps, axis=2), [-1, _TAPS * self._channels])
            responses.append(
                tf.reshape(windows @ self.kernels[index], [-1, self._pooled, _KERNELS])
            )
        return responses

    def adapt(self, rows: np.ndarray) -> None:
        """Sets the steps and thresholds where these rows' values lie."""
        rng = np.random.default_rng(self._seed)
        rows = rows[rng.permutation(len(rows))[:CHOICE_ROWS]]
        smooth = self._smooth(rows).numpy().astype(np.float64)
        self.smooth_mean.assign(smooth.mean(axis=0))
        self.smooth_gain.assign(_reciprocal(smooth.std(axis=0)))
        for index, response in enumerate(self._responses(rows[:256])):
            found = response.numpy().reshape(-1, _KERNELS).astype(np.float64)
            gain = 24 * _reciprocal(found.std(axis=0))  # relu6 then rises over a quarter deviation
            picked = found[rng.integers(len(found), size=_KERNELS), np.arange(_KERNELS)]
            self.kernels[index].assign(self.kernels[index] * gain)
            self.thresholds[index].assign(np.float32(picked * gain - 3))


def soft_steps(values: tf.Tensor) -> tf.Tensor:
    """Cuts each of `[batch, n]` z-scores into steps, which let a linear map bend its response."""
    return _flat(tf.clip_by_value(values[:, :, None] - _STEPS, -0.5, 0.5))


def fit(
    layer: FixedFeatures,
    head: keras.layers.Dense,
    inputs: list[np.ndarray],
    targets: np.ndarray,
    weights: np.ndarray,
    logits: bool,
) -> ridge.Solution:
    """Adapts the features to the rows, and solves for the head.

    Args:
        layer: The model's features, not yet adapted.
        head: The linear layer above them.
        inputs: `[rows, length, channels]` and any side features, as the layer takes them.
        targets: `[rows, outputs]`: one-hot classes, or z-scores with NaN for a gap.
        weights: `[rows]`.
        logits: Whether the head must give calibrated logits.
    """
    layer.adapt(rows := inputs[0])
    chunks = ([part[start : start + 256] for part in inputs] for start in range(0, len(rows), 256))
    features = np.concatenate([layer(*chunk) for chunk in chunks])
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= mean
    some = np.random.default_rng(0).permutation(len(rows))[:CHOICE_ROWS]

    def best_of(mixes: list[tuple[float, ...]]) -> tuple[tuple[float, ...], ridge.Solution]:
        gains = (_gain(variance, layer.group_sizes, mix) for mix in mixes)
        trials = [
            ridge.solve(features[some] * gain, targets[some], weights[some]) for gain in gains
        ]
        chosen = ridge.choose(trials)
        return mixes[chosen], trials[chosen]

    variance = np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(features)
    mix, solution = best_of([(*mix, SIDE_WEIGHTS[0]) for mix in MIXES])
    if inputs[1:]:
        mix, solution = best_of([(*mix[:-1], weight) for weight in SIDE_WEIGHTS])
    gain = _gain(variance, layer.group_sizes, mix)
    if len(some) < len(rows):
        solution = ridge.solve(features * gain, targets, weights)
        some = np.arange(len(rows))

    layer.mean.assign(mean)
    layer.gain.assign(gain)
    factor = (
        probabilities.inverse_temperature(solution.held_out, targets[some], weights[some])
        if logits
        else 1
    )
    head.set_weights([solution.coefficients * factor, solution.intercept * factor])
    return solution


def refit(
    head: keras.layers.Dense,
    batches: Iterable[tuple[np.ndarray, ...]],
    validation: tuple[np.ndarray, ...],
    logits: bool,
) -> ridge.Solution:
    """Solves for the head again, on batches of the fitted layer's features, targets and weights."""
    solution = ridge.solve_in_batches(batches, validation)
    coefficients, intercept = solution.coefficients, solution.intercept
    if logits:
        matrix, offsets = probabilities.calibration(solution.held_out, *validation[1:])
        coefficients, intercept = coefficients @ matrix, intercept @ matrix + offsets
    head.set_weights([coefficients, intercept])
    return solution


def _gain(variance: np.ndarray, sizes: list[int], mix: tuple[float, ...]) -> np.ndarray:
    """Returns a factor for each feature that gives each group its share of the total variance."""
    groups = np.split(variance, np.cumsum(sizes)[:-1])
    # Steps have one height already. Values and kernel shares are each brought to one variance.
    evened = [_reciprocal(g) if n in (0, 3) else np.ones_like(g) for n, g in enumerate(groups)]
    squares = [
        share * even * _reciprocal(even @ group)
        for share, even, group in zip(mix, evened, groups, strict=True)
    ]
    return np.sqrt(np.concatenate(squares)).astype(np.float32)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for what is no more than rounding noise."""
    return np.where(values > 1e-10, 1 / np.maximum(values, 1e-10), 0)


def _flat(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tensor, [-1, math.prod(tensor.shape[1:])])
