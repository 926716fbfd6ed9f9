"""Random dilated convolutions, pooled over the row, so that a shape counts wherever it lies.

The idea is ROCKET's (Dempster, Petitjean and Webb, 2020). Thresholds drawn from the training rows
are MiniRocket's, and convolving the differences too is MultiRocket's.
"""

import math

import numpy as np
import tensorflow as tf

from densepack.artifacts.layout import KernelBudget, Layout
from densepack.modeling.rocket.base import FixedLayer, reciprocal

_TAPS = 9
_DILATIONS, _VIEWS = 12, 2  # The views are the readings and their differences.
_FEWEST, _MOST = 8, 128  # Kernels at each dilation of a view.
_RESPONSES = 1e9  # How many are computed in one pass over the training rows.
_FEWEST_POSITIONS, _USUAL_POSITIONS, _MOST_POSITIONS = 64, 256, 1024
_STEEPNESS = 48  # relu6 then rises over an eighth of a response's standard deviation.


def budget(layout: Layout) -> KernelBudget:
    """Returns what the training rows can afford: few rows get many kernels, and many rows few."""
    rows = layout.columns[0].observed + layout.columns[0].missing
    dearness = 1 + (layout.pack.depth - 1) / 6  # Six channels cost as much as pooling a response.
    responses = _RESPONSES / (rows * dearness * _DILATIONS * _VIEWS)
    count = int(np.clip(responses / _USUAL_POSITIONS, _FEWEST, max(_FEWEST, _MOST / dearness**0.5)))
    positions = np.clip(responses / count, _FEWEST_POSITIONS, _MOST_POSITIONS)
    return KernelBudget(count=count, stride=max(1, round(layout.pack.length / positions)))


def dilations(length: int, how_many: int = _DILATIONS) -> list[int]:
    """Returns spacings of the taps, from the next reading to the whole row. Some may repeat."""
    return [int(d) for d in np.geomspace(1, max(1, (length - 1) / (_TAPS - 1)), how_many)]


class Kernels(FixedLayer):
    """Convolves `[batch, length, channels]` with `size.count` kernels at each dilation."""

    def __init__(self, spacings: list[int], size: KernelBudget) -> None:
        super().__init__()
        self._dilations, self._count, self._stride = tuple(spacings), size.count, size.stride

    def build(self, input_shape: tf.TensorShape) -> None:
        _, self._length, self._channels = input_shape
        blocks = len(self._dilations)
        taps = np.zeros((blocks, _TAPS * self._channels, self._count))
        self.kernels = self.constant("kernels", taps)
        self.thresholds = self.constant("thresholds", np.zeros((blocks, self._count)))

    def call(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns how much of the row lies above each kernel's threshold, and its peak response."""
        shares, peaks = [], []
        for block, dilation in enumerate(self._dilations):
            excess = self._windows(rows, dilation) @ self.kernels[block]
            excess = tf.nn.bias_add(excess, -self.thresholds[block])
            excess = tf.reshape(excess, [-1, math.ceil(self._length / self._stride), self._count])
            peaks.append(tf.reduce_max(excess, axis=1))
            # A soft threshold keeps the share continuous, so that TFLite's rounding cannot flip it.
            shares.append(tf.reduce_mean(tf.nn.relu6(excess), axis=1))
        return tf.concat(shares, axis=1), tf.concat(peaks, axis=1)

    def adapt(self, rows: tf.Tensor, rng: np.random.Generator) -> None:
        """Draws the kernels, and gives each one of its responses to these rows as a threshold."""
        for block, dilation in enumerate(self._dilations):
            windows, taps = self._windows(rows, dilation).numpy(), self._drawn(rng)
            responses = windows[rng.integers(len(windows), size=2048)].astype(np.float64) @ taps
            gain = _STEEPNESS * reciprocal(responses.std(axis=0))
            self.kernels[block].assign(np.float32(taps * gain))
            self.thresholds[block].assign(np.float32(responses.diagonal() * gain - 3))

    def _drawn(self, rng: np.random.Generator) -> np.ndarray:
        """Each kernel ignores the level of the readings, and reads from one to eight channels."""
        taps = rng.normal(size=(_TAPS, self._channels, self._count))
        wanted = np.floor(min(self._channels + 1, 9) ** rng.random(self._count))
        is_read = rng.random(taps.shape[1:]).argsort(axis=0) < wanted
        return ((taps - taps.mean(axis=0)) * is_read).reshape(-1, self._count)

    def _windows(self, rows: tf.Tensor, dilation: int) -> tf.Tensor:
        """Returns `[batch * positions, taps * channels]`: what a kernel sees at each position."""
        padded = tf.pad(rows, [[0, 0], [_TAPS // 2 * dilation] * 2, [0, 0]])
        starts = range(0, _TAPS * dilation, dilation)
        taps = [padded[:, start : start + self._length : self._stride] for start in starts]
        return tf.reshape(tf.concat(taps, axis=2), [-1, _TAPS * self._channels])
