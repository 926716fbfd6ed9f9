"""The layer that lays the default model's groups of features side by side."""

import numpy as np
import tensorflow as tf

from densepack.artifacts.layout import Budget, Layout
from densepack.modeling.rocket import kernels, views
from densepack.modeling.rocket.base import FixedLayer

_ADAPTED_CELLS = 1 << 17


class FixedFeatures(FixedLayer):
    """Maps `[batch, length, channels]` and any side features to `[batch, features]`."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(name="features")
        columns = views.ColumnView(layout)
        # A stored model's weights are in the order of these three.
        self._curve = (
            views.CurveView(layout, layout.budget) if layout.budget else _ScaledCurve(columns)
        )
        self._columns = columns
        self.scaler = Scaler()

    def call(self, rows: tf.Tensor, side: tf.Tensor | None = None) -> tf.Tensor:
        groups = self._columns(rows) | self._curve(rows) | ({} if side is None else {"side": side})
        self.group_sizes = tuple((name, group.shape[1]) for name, group in groups.items())
        return self.scaler(tf.concat(list(groups.values()), axis=1))

    def adapt(self, rows: np.ndarray, seed: int) -> None:
        """Draws the kernels, and sets the steps and thresholds where these rows' values lie."""
        rng = np.random.default_rng(seed)
        self._columns.adapt(rows)
        some = rng.permutation(len(rows))[: max(32, _ADAPTED_CELLS // rows[0].size)]
        self._curve.adapt(rows[some], rng)


class Scaler(FixedLayer):
    """Centres each feature, and gives it its weight in the ridge regression."""

    def build(self, input_shape: tf.TensorShape) -> None:
        self.mean = self.constant("mean", np.zeros(input_shape[1]))
        self.gain = self.constant("gain", np.ones(input_shape[1]))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return (features - self.mean) * self.gain


class _ScaledCurve(FixedLayer):
    """The kernels of a stored model that has no budget. A warm start gives their weights."""

    def __init__(self, columns: views.ColumnView) -> None:
        super().__init__()
        self._shortened = columns.shortened
        spacings = sorted(set(kernels.dilations(columns.shortened_length, 6)))
        self._kernels = kernels.Kernels(spacings, Budget(kernels=48))

    def call(self, rows: tf.Tensor) -> views.Groups:
        return {"shares": self._kernels(self._shortened(rows))[0]}
