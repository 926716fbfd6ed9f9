"""The forward pass of Chronos-2 (Ansari and others, 2025), in TensorFlow's ops.

Each series is cut into patches, and each patch is a token. Attention runs along time within a
series, and then across the series of a group, which are a window's values and its covariates.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

_TOKENS_AT_ONCE = 2048
_LEAST_SCALE = 1e-5  # Given to a series that never varies.
_UNSEEN = -1e30


class Chronos:
    """Making one puts the weights in variables, which the export saves."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        own = config["chronos_config"]
        self.shares = np.array(own["quantiles"], np.float32)
        self._patch = own["input_patch_size"]
        self._time_unit = own["time_encoding_scale"]
        self._config = config
        # A matrix is stored by output, and is used by input.
        self._weights = {
            name: tf.Variable(np.float32(array.T), trainable=False)
            for name, array in sorted(weights.items())
        }
        self.variables = list(self._weights.values())

    def __call__(self, past: tf.Tensor, future: tf.Tensor) -> tf.Tensor:
        """Returns `[groups, series, horizon, shares]` quantiles, in the series' own units.

        Args:
            past: `[groups, series, steps]`, with NaN for a gap.
            future: `[groups, series, horizon]`, with NaN wherever it is not known.
        """
        _, series, steps = past.shape
        horizon = future.shape[2]
        tokens = series * (1 + (steps + horizon) // self._patch)
        size = max(1, _TOKENS_AT_ONCE // tokens)
        # Groups of like lengths go together, so that little time is spent on padding.
        order = tf.argsort(_leading_gaps(past), stable=True)

        def step(number: tf.Tensor, found: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            chosen = order[number * size : (number + 1) * size]
            own = self._forecast(tf.gather(past, chosen), tf.gather(future, chosen))
            return number + 1, found.write(number, own)

        count = -(-tf.size(order) // size)
        shape = [None, series, horizon, len(self.shares)]
        found = tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=shape)
        _, found = tf.while_loop(lambda n, _: n < count, step, (0, found), parallel_iterations=1)
        return tf.ensure_shape(tf.gather(found.concat(), tf.math.invert_permutation(order)), shape)

    def _forecast(self, past: tf.Tensor, future: tf.Tensor) -> tf.Tensor:
        groups, series, horizon = tf.shape(past)[0], past.shape[1], future.shape[2]
        center = _observed_mean(past)
        scale = tf.sqrt(_observed_mean(tf.square(past - center)))
        scale = tf.where(scale > 0, scale, _LEAST_SCALE)
        scale = tf.where(tf.reduce_all(tf.math.is_nan(past), 2, True), 1.0, scale)

        before = -past.shape[2] % self._patch
        past = tf.pad(past, [(0, 0), (0, 0), (before, 0)], constant_values=np.nan)
        future = tf.pad(
            future, [(0, 0), (0, 0), (0, -horizon % self._patch)], constant_values=np.nan
        )
        history, ahead = past.shape[2], future.shape[2]
        readings = tf.asinh((tf.concat([past, future], axis=2) - center) / scale)
        is_read = ~tf.math.is_nan(readings)
        times = tf.range(-history, ahead, dtype=tf.float32) / self._time_unit
        parts = [tf.broadcast_to(times, tf.shape(readings)), tf.where(is_read, readings, 0.0)]
        parts.append(tf.cast(is_read, tf.float32))
        patches = [tf.reshape(part, [groups, series, -1, self._patch]) for part in parts]
        first = tf.minimum(tf.reduce_min(_leading_gaps(past)), history - 1) // self._patch
        tokens = self._residual("input_patch_embedding", tf.concat(patches, 3)[:, :, first:])
        is_seen = tf.reduce_max(patches[2], axis=3)[:, :, first:] > 0

        # One more token marks the end of the past. It and the future's are always attended to.
        outputs = ahead // self._patch
        mark = self._weights["shared.weight"][:, self._config["reg_token_id"]]
        mark = tf.broadcast_to(mark, [groups, series, 1, mark.shape[0]])
        tokens = tf.concat([tokens[:, :, :-outputs], mark, tokens[:, :, -outputs:]], axis=2)
        is_seen = tf.pad(
            is_seen[:, :, :-outputs], [(0, 0), (0, 0), (0, 1 + outputs)], constant_values=True
        )
        tokens = self._encoded(tokens, is_seen, series)

        found = self._residual("output_patch_embedding", tokens[:, :, -outputs:])
        found = tf.reshape(found, [groups, series, outputs, len(self.shares), self._patch])
        found = tf.reshape(tf.transpose(found, [0, 1, 2, 4, 3]), [groups, series, ahead, -1])
        return tf.sinh(found[:, :, :horizon]) * scale[..., None] + center[..., None]

    def _encoded(self, tokens: tf.Tensor, is_seen: tf.Tensor, series: int) -> tf.Tensor:
        """Takes `[groups, series, tokens, width]`."""
        for number in range(self._config["num_layers"]):
            along, across, dense = (f"encoder.block.{number}.layer.{n}" for n in range(3))
            tokens += self._attended(along, tokens, is_seen, is_along_time=True)
            if series > 1:
                turned = tf.transpose(tokens, [0, 2, 1, 3])
                more = self._attended(across, turned, tf.transpose(is_seen, [0, 2, 1]), False)
                tokens += tf.transpose(more, [0, 2, 1, 3])
            else:  # A series that is alone attends to itself alone.
                normed = self._normed(f"{across}.layer_norm", tokens)
                values = self._linear(f"{across}.self_attention.v", normed)
                tokens += self._linear(f"{across}.self_attention.o", values)
            hidden = self._linear(f"{dense}.mlp.wi", self._normed(f"{dense}.layer_norm", tokens))
            tokens += self._linear(f"{dense}.mlp.wo", tf.nn.relu(hidden))
        return self._normed("encoder.final_layer_norm", tokens)

    def _attended(
        self, layer: str, tokens: tf.Tensor, is_seen: tf.Tensor, is_along_time: bool
    ) -> tf.Tensor:
        """Attends along the third axis. Unlike most, this model does not scale the products."""
        normed = self._normed(f"{layer}.layer_norm", tokens)
        leading = tf.unstack(tf.shape(tokens)[:3])
        heads = [self._config["num_heads"], self._config["d_kv"]]

        def by_head(name: str) -> tf.Tensor:
            found = self._linear(f"{layer}.self_attention.{name}", normed)
            return tf.transpose(tf.reshape(found, [-1, leading[2], *heads]), [0, 2, 1, 3])

        queries, keys, values = map(by_head, "qkv")
        if is_along_time:
            queries, keys = self._rotated(queries), self._rotated(keys)
        mask = tf.reshape(tf.where(is_seen, 0.0, _UNSEEN), [-1, 1, 1, leading[2]])
        found = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + mask) @ values
        found = tf.reshape(tf.transpose(found, [0, 2, 1, 3]), [*leading, heads[0] * heads[1]])
        return self._linear(f"{layer}.self_attention.o", found)

    def _rotated(self, heads: tf.Tensor) -> tf.Tensor:
        """Gives each token its position, as an angle for each pair of a head's numbers."""
        half = self._config["d_kv"] // 2
        speeds = np.float32(self._config["rope_theta"] ** -(np.arange(half) / half))
        angles = tf.cast(tf.range(tf.shape(heads)[2]), tf.float32)[:, None] * speeds
        cos, sin = tf.cos(angles), tf.sin(angles)
        one, other = heads[..., :half], heads[..., half:]
        return tf.concat([one * cos - other * sin, other * cos + one * sin], axis=3)

    def _residual(self, block: str, inputs: tf.Tensor) -> tf.Tensor:
        hidden = tf.nn.relu(self._linear(f"{block}.hidden_layer", inputs))
        direct = self._linear(f"{block}.residual_layer", inputs)
        return self._linear(f"{block}.output_layer", hidden) + direct

    def _normed(self, layer: str, inputs: tf.Tensor) -> tf.Tensor:
        size = tf.reduce_mean(tf.square(inputs), axis=-1, keepdims=True)
        unit = tf.math.rsqrt(size + self._config["layer_norm_epsilon"])
        return inputs * unit * self._weights[f"{layer}.weight"]

    def _linear(self, layer: str, inputs: tf.Tensor) -> tf.Tensor:
        matrix = self._weights[f"{layer}.weight"]
        found = tf.reshape(inputs, [-1, matrix.shape[0]]) @ matrix
        found = tf.reshape(found, [*tf.unstack(tf.shape(inputs)[:3]), matrix.shape[1]])
        bias = self._weights.get(f"{layer}.bias")
        return found if bias is None else found + bias


def _observed_mean(values: tf.Tensor) -> tf.Tensor:
    is_read = ~tf.math.is_nan(values)
    count = tf.reduce_sum(tf.cast(is_read, tf.float32), axis=2, keepdims=True)
    return tf.reduce_sum(tf.where(is_read, values, 0.0), 2, True) / tf.maximum(count, 1)


def _leading_gaps(past: tf.Tensor) -> tf.Tensor:
    """Returns for each group how many steps go by before any of its series has a reading."""
    is_blank = tf.reduce_all(tf.math.is_nan(past), axis=1)
    return tf.reduce_min(tf.where(is_blank, past.shape[2], tf.range(past.shape[2])), axis=1)
