"""The forecaster's graph.

Each predicted value of a window is a row of its own, measured from its last reading in units of its
series' spread. All rows share the weights, so many short series teach as much as one long one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.artifacts.layout import Layout, SideFeature
from densepack.core import durations
from densepack.job.resolved import Job
from densepack.modeling import inputs
from densepack.packing import calendar, preprocessing
from densepack.packing.scaling import HALF, fitted_scaling
from densepack.series import windows
from densepack.tasks.forecast import Forecast

_EXACT_LAGS, _POOLED_LAGS = 2048, 256  # Older readings of a longer history are taken as means.
_CONTEXT_LAGS = 256  # Of all the channels together.
_MOST_GROUPS, _MOST_LINEAR_WEIGHTS = 64, 1 << 22
_EMBEDDING = 16
_FAR = 20.0  # A network's inputs are cut off at so many spreads.


class View(NamedTuple):
    """A batch of windows as `[windows * values]` rows."""

    features: tf.Tensor  # [rows, n]: the history, and then the context.
    slot: tf.Tensor  # [rows]: the series, where 0 is any that training did not show.
    group: tf.Tensor  # [rows]: which linear map is the row's own.
    seasonal: tf.Tensor  # [rows, horizon, seasons]: the history's readings a season earlier.
    last: tf.Tensor  # [rows, 1], like the scale.
    scale: tf.Tensor


class Perceptron(keras.layers.Layer):
    """Dense layers over a row's features and its series' embedding, beside a linear path."""

    def __init__(self, features: int, slots: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        self._embedding = keras.layers.Embedding(slots, _EMBEDDING, "zeros")
        self._hidden = [keras.layers.Dense(units, "relu") for units in hidden]
        self._head = keras.layers.Dense(outputs, kernel_initializer="zeros")
        self(tf.zeros([1, features]), tf.zeros([1], tf.int64))

    def call(self, features: tf.Tensor, slot: tf.Tensor, training: bool = False) -> tf.Tensor:
        features = tf.clip_by_value(features, -_FAR, _FAR)
        slot = inputs.sometimes_shared(slot) if training else slot
        hidden = tf.concat([features, self._embedding(slot)], axis=1)
        for layer in self._hidden:
            hidden = tf.nn.dropout(layer(hidden), 0.1) if training else layer(hidden)
        return self._head(tf.concat([hidden, features], axis=1))


class Forecaster(keras.layers.Layer):
    """Maps the transformed features to a forecast. `ForecastLearner` sets its weights.

    It is the last reading, plus a mix of the seasonal guesses, a linear map and a network.
    """

    def __init__(self, job: Job, layout: Layout, task: Forecast, series: np.ndarray) -> None:
        """`series` holds the sorted `series_codes` of the series that get a slot of their own."""
        super().__init__(autocast=False)
        label, self._spec, self._channels = task.label, layout.pack, tuple(task.channels)
        self._scaling = tuple(part / np.float32(HALF) for part in fitted_scaling(layout)[:3])
        self._keys = tuple(key_slots(job, layout).items())
        others = [side for side in layout.features if side.key not in dict(self._keys)]
        self._side = inputs.SideVector(others) if others else None
        self.horizon, self.quantiles = label.horizon, label.quantiles
        self._median_is_forecast = job.model.loss == "mae"
        step = round(durations.seconds(label.every or "1d") * 1000)
        self.seasons = windows.seasons_within(self._spec.length + 1, step)

        slots, values = len(series) + 1, len(self._channels)
        self.series = self._fixed("series", series, tf.int64)
        self.center = self._fixed("center", np.zeros((slots, self._spec.depth)))
        self.spread = self._fixed("spread", np.ones((slots, self._spec.depth)))
        self.variation = self._fixed("variation", np.zeros(self._spec.depth))
        spec = inputs.feature_spec(layout)
        blank = {key: tf.zeros([1, *feature.shape], feature.dtype) for key, feature in spec.items()}
        self.side_gain = self._fixed(
            "side_gain", np.ones(self._side(blank).shape[1] if self._side else 1)
        )
        self.calendar_at = _calendar_start(job, others)

        self._groups = 1
        width = self.view(blank).features.shape[1]
        self.lags = self._shortened(tf.zeros([1, 1, self._spec.length])).shape[2]
        affordable = min(_MOST_GROUPS, _MOST_LINEAR_WEIGHTS // (width * self.horizon))
        by_series = slots * values if len(series) > 1 else values
        self._groups = next(n for n in (by_series, values, 1) if n <= max(1, affordable))
        self.linear = self._fixed("linear", np.zeros((width, self._groups, self.horizon)))
        self.mix = self._fixed("mix", np.zeros(len(self.seasons) + 2))
        self.network = Perceptron(width, slots, job.model.hidden, self.horizon)
        if self.quantiles:
            self.band = Perceptron(width, slots, (64, 64), self.horizon * len(self.quantiles))
            self.band_base = self._fixed("band_base", np.zeros((self.horizon, len(self.quantiles))))
            self.band_gain = self._fixed("band_gain", np.ones(()))

    def _fixed(self, name: str, initial: np.ndarray, dtype: tf.DType = tf.float32) -> tf.Variable:
        return tf.Variable(tf.cast(initial, dtype), trainable=False, name=name)

    def call(self, given: inputs.Tensors) -> tf.Tensor:
        view = self.view(given)
        change = self.change(view)[:, :, None]
        if self.quantiles:
            offsets = self.offsets(view.features, view.slot) * self.band_gain
            change = tf.concat([change, change + offsets], axis=2)
        forecast = view.last[:, :, None] + view.scale[:, :, None] * change
        forecast = tf.reshape(forecast, [-1, len(self._channels), *forecast.shape[1:]])
        forecast = tf.transpose(forecast, [0, 2, 1, 3])
        return forecast if self.quantiles else forecast[..., 0]

    def change(self, view: View) -> tf.Tensor:
        """Returns `[rows, horizon]`: the forecast less the last reading, in spreads."""
        every = view.features @ tf.reshape(self.linear, [self.linear.shape[0], -1])
        linear = tf.gather(
            tf.reshape(every, [-1, *self.linear.shape[1:]]), view.group, batch_dims=1
        )
        learned = tf.stack([linear, self.network(view.features, view.slot)], axis=2)
        candidates = tf.concat([view.seasonal, learned], axis=2) if self.seasons else learned
        return tf.reduce_sum(candidates * self.mix, axis=2)

    def offsets(self, features: tf.Tensor, slot: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Returns `[rows, horizon, quantiles]` distances from the forecast. They never cross."""
        found = tf.reshape(
            self.band(features, slot, training=training), [-1, *self.band_base.shape]
        )
        found = -tf.math.top_k(-found - self.band_base, len(self.quantiles)).values
        if not self._median_is_forecast or training:
            return found
        shares = np.array(self.quantiles)
        low, high = (np.where(side, np.float32(1e30), 0) for side in (shares < 0.5, shares > 0.5))
        return tf.minimum(tf.maximum(found, -low), high)

    def history(self, given: inputs.Tensors) -> tf.Tensor:
        """Returns the filled readings in their own units, as `[windows, channels, length]`."""
        history = self._channels_first(given[self._spec.key])
        if self._spec.scale == "none":
            return history
        origin, center, spread = self._scaling
        return history * np.where(np.isfinite(spread), spread, 0) + center + origin

    def slots(self, given: inputs.Tensors) -> tf.Tensor:
        """Returns each window's series."""
        if not self._keys:
            return tf.ones(tf.shape(given[self._spec.key])[:1], tf.int32)
        codes = series_codes(given, dict(self._keys))
        place = tf.minimum(tf.searchsorted(self.series, codes), self.series.shape[0] - 1)
        return tf.where(tf.gather(self.series, place) == codes, place + 1, 0)

    def view(self, given: inputs.Tensors) -> View:
        """Returns a row for each predicted value of each window."""
        history, slot, values = self.history(given), self.slots(given), len(self._channels)
        center, scale = self._center_and_scale(history, slot)
        last = history[:, :, -1:]
        changes, level = (history - last) / scale, (last - center) / scale

        def own(tensor: tf.Tensor) -> tf.Tensor:
            tensor = tf.gather(tensor, self._channels, axis=1)
            return tf.reshape(tensor, [-1, *tensor.shape[2:]])

        def for_each_value(tensor: tf.Tensor) -> tf.Tensor:
            return tf.repeat(tensor, values, axis=0) if values > 1 else tensor

        value = tf.range(tf.size(slot) * values) % values
        parts = [own(self._shortened(changes)), own(level), tf.one_hot(value, values)]
        if self._spec.mask:
            parts.append(own(self._shortened(self._channels_first(given[self._spec.mask_key]))))
        if self._spec.depth > 1:
            lags = min(24, max(1, _CONTEXT_LAGS // self._spec.depth))
            recent = tf.concat([changes[:, :, -lags - 1 : -1], level], axis=2)
            parts.append(
                for_each_value(tf.reshape(recent, [-1, self._spec.depth * recent.shape[2]]))
            )
        if self._side:
            parts.append(for_each_value(self._side(given) * self.side_gain))
        slot, newest = for_each_value(slot), self._spec.length - 1
        steps = [newest + windows.seasonal_steps(n, self.horizon) for n in self.seasons.values()]
        earlier = np.array(steps, np.int32).reshape(-1, self.horizon).T
        return View(
            features=tf.concat(parts, axis=1),
            slot=slot,
            group=(slot * values + value) % self._groups,
            seasonal=tf.gather(own(changes), earlier, axis=1),
            last=own(last),
            scale=own(scale),
        )

    def _center_and_scale(self, history: tf.Tensor, slot: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A series that training did not show is measured by its window alone."""
        center, spread = tf.gather(self.center, slot), tf.gather(self.spread, slot)
        if self._keys:
            mean, variance = tf.nn.moments(history, axes=2)
            own = tf.maximum(tf.sqrt(variance), self.variation * tf.abs(mean))
            unseen = (slot == 0)[:, None]
            center = tf.where(unseen, mean, center)
            spread = tf.where(unseen, tf.maximum(own, 1e-6 * spread), spread)
        return center[:, :, None], spread[:, :, None]

    def _channels_first(self, packed: tf.Tensor) -> tf.Tensor:
        return tf.transpose(
            tf.reshape(packed, [-1, self._spec.length, self._spec.depth]), [0, 2, 1]
        )

    def _shortened(self, rows: tf.Tensor) -> tf.Tensor:
        old = self._spec.length - _EXACT_LAGS
        if old <= _POOLED_LAGS:
            return rows
        width = old // _POOLED_LAGS
        pooled = rows[:, :, old - width * _POOLED_LAGS : old]
        pooled = tf.reshape(pooled, [-1, rows.shape[1], _POOLED_LAGS, width])
        return tf.concat([tf.reduce_mean(pooled, axis=3), rows[:, :, old:]], axis=2)


def key_slots(job: Job, layout: Layout) -> dict[str, int]:
    """Returns the number of slots of each feature that is one of the series' keys."""
    keys = set(map(preprocessing.side_key, job.data.ids))
    return {s.key: len(s.categories) + 1 for s in layout.features if s.key in keys and s.categories}


def series_codes(given: inputs.Tensors, keys: dict[str, int]) -> tf.Tensor:
    """Returns one int64 for each window, which tells its series from every other."""
    codes = tf.zeros(tf.shape(next(iter(given.values())))[:1], tf.int64)
    for key, slots in keys.items():
        codes = codes * slots + given[key][:, 0]
    return codes


def _calendar_start(job: Job, others: list[SideFeature]) -> int | None:
    """Returns where the window's own time begins in the vector of side features."""
    assert job.data.series
    own, start = preprocessing.side_key(job.data.series.time_feature), 0
    for side in sorted(others, key=lambda side: side.key):
        if side.key == own and side.width == calendar.WIDTH:
            return start
        start += side.width or len(side.categories or ()) + 1
    return None
