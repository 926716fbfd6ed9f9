"""Random dilated convolutions, pooled over the row, so that a shape counts wherever it lies.

The idea is ROCKET's (Dempster, Petitjean and Webb, 2020). Thresholds drawn from the training rows
are MiniRocket's, and convolving the differences too is MultiRocket's.
"""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from densepack.artifacts.layout import Budget
from densepack.modeling.rocket.base import FixedLayer, reciprocal

_TAPS = 9
DILATIONS = 12
_FLAT = 1e-5  # A response that varies less than this is only rounding.
_STEEPNESS = 48  # relu6 then rises over an eighth of a response's standard deviation.


def dilations(length: int, how_many: int = DILATIONS) -> list[int]:
    """Returns spacings of the taps, from the next reading to the whole row. Some may repeat."""
    return [int(d) for d in np.geomspace(1, max(1, (length - 1) / (_TAPS - 1)), how_many)]


class Kernels(FixedLayer):
    """Convolves `[batch, length, channels]` with `budget.kernels` kernels at each dilation."""

    def __init__(self, spacings: list[int], budget: Budget) -> None:
        super().__init__()
        self._dilations, self._count, self._stride = tuple(spacings), budget.kernels, budget.stride

    def build(self, input_shape: tf.TensorShape) -> None:
        _, self._length, self._channels = input_shape
        blocks, self._positions = len(self._dilations), np.arange(0, self._length, self._stride)
        taps = np.zeros((blocks, _TAPS * self._channels, self._count))
        self.kernels = self.constant("kernels", taps)
        self.thresholds = self.constant("thresholds", np.zeros((blocks, self._count)))

    def call(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns how much of the row lies above each kernel's threshold, and its peak response."""
        shares, peaks, blocks = [], [], len(self._dilations)
        kernels = tf.reshape(self.kernels, [blocks, _TAPS, self._channels, self._count])
        kernels = tf.reshape(tf.transpose(kernels, [0, 3, 2, 1]), [blocks, self._count, -1])
        thresholds = tf.unstack(self.thresholds[:, :, None])
        for taps, seen, least in zip(
            tf.unstack(kernels), self._windows(rows), thresholds, strict=True
        ):
            excess = tf.reshape(taps @ seen - least, [self._count, len(self._positions), -1])
            peaks.append(tf.reduce_max(excess, axis=1))
            # A soft threshold keeps the share continuous, so that TFLite's rounding cannot flip it.
            shares.append(tf.reduce_mean(tf.nn.relu6(excess), axis=1))
        return tf.transpose(tf.concat(shares, axis=0)), tf.transpose(tf.concat(peaks, axis=0))

    def adapt(self, rows: tf.Tensor, rng: np.random.Generator) -> None:
        """Draws the kernels, and gives each one of its responses to these rows as a threshold."""
        kernels, thresholds = [], []
        for windows in self._windows(rows):
            some = windows.numpy()[:, rng.integers(windows.shape[1], size=2048)]
            taps = self._drawn(rng)
            responses = some.T @ taps.swapaxes(0, 1).reshape(-1, self._count)
            gain = _STEEPNESS * reciprocal(responses.std(axis=0), _FLAT)
            kernels.append((taps * gain).reshape(-1, self._count))
            thresholds.append(responses.diagonal() * gain - 3)
        self.set_weights([np.array(kernels), np.array(thresholds)])

    def _drawn(self, rng: np.random.Generator) -> np.ndarray:
        """Each kernel ignores the level of the readings, and reads from one to eight channels."""
        taps = rng.normal(size=(_TAPS, self._channels, self._count))
        wanted = np.floor(min(self._channels + 1, 9) ** rng.random(self._count))
        is_read = rng.random(taps.shape[1:]).argsort(axis=0) < wanted
        return (taps - taps.mean(axis=0)) * is_read

    def _windows(self, rows: tf.Tensor) -> Iterator[tf.Tensor]:
        """Yields what the kernels of each dilation see, as `[channels * taps, positions * batch]`.

        With the batch last, whole runs of memory are copied and pooled, which is twice as fast.
        """
        padded = tf.pad(tf.transpose(rows), [[0, 0], [0, 1], [0, 0]])
        for dilation in self._dilations:
            at = self._positions + dilation * (np.arange(_TAPS)[:, None] - _TAPS // 2)
            at = np.where((at >= 0) & (at < self._length), at, self._length).astype(np.int32)
            yield tf.reshape(tf.gather(padded, at, axis=1), [self._channels * _TAPS, -1])
