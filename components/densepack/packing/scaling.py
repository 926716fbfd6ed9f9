"""The constants that scale a value: fitted on the training rows, or taken from the row itself.

All of them are in half units, as are the values that they apply to. Halving is exact, and the
difference of two halves cannot overflow, however far apart the float32 values lie.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from densepack.artifacts.layout import Layout, moments_of
from densepack.settings.packing import PackSpec
from densepack.settings.section import FLOAT32_MAX

HALF = 0.5
_SMALLEST_SPREAD = 1e-37  # its reciprocal is still a float32


class Scaling(NamedTuple):
    """A value becomes `(value - origin - center) / spread`.

    The centre is split in two so that float32 is enough: a mean near 9e8 alone would be off by up
    to 32. Each field is float32 and broadcasts to `[batch, channels, length]`.
    """

    origin: Any
    center: Any
    spread: Any
    filler: Any  # what stands in for a gap that has no neighbour to copy, less the origin


def fitted_scaling(layout: Layout) -> Scaling:
    """Returns `[channels, length]` constants. With `per: row`, only the filler does anything."""
    spec, moments = layout.pack, moments_of(layout.columns)
    if spec.per == "channel":
        moments = moments.pooled(spec.depth)
    lower, median, upper = np.array(layout.quartiles or [(0, 0, 0)], np.float64).T
    center, spread = {
        "z_score": (moments.mean, moments.std),
        "robust": (median, upper - lower),
        "min_max": (np.nan_to_num(moments.low), np.nan_to_num(moments.high - moments.low)),
        "none": (np.zeros(1), np.ones(1)),
    }["none" if spec.per == "row" else spec.scale]
    spread = np.where(spread > _SMALLEST_SPREAD, spread, 1)
    if spec.scale != "none" and spec.per != "row":
        # No weight was ever trained on a column that was never observed, so it stays at 0.
        spread = np.where(moments.count > 0, spread, np.inf)
    if isinstance(spec.fill, float):
        filler = np.array([spec.fill])
    else:
        filler = median if spec.fill == "median" and layout.quartiles else moments.mean
    origin = center.astype(np.float32).astype(np.float64)
    fields = np.broadcast_arrays(origin, center - origin, spread, filler - origin, moments.mean)[:4]
    grids = [(field * HALF).astype(np.float32).reshape(spec.depth, -1) for field in fields]
    return Scaling(*(np.broadcast_to(grid, (spec.depth, spec.length)) for grid in grids))


def row_scaling(halves: tf.Tensor, gaps: tf.Tensor, spec: PackSpec) -> Scaling:
    """Returns `[batch, channels, 1]` constants from rows that each hold at least one reading."""
    count = _sum(tf.where(gaps, 0.0, 1.0))
    low = tf.reduce_min(tf.where(gaps, FLOAT32_MAX, halves), axis=-1, keepdims=True)
    reach = tf.reduce_max(tf.where(gaps, -FLOAT32_MAX, halves), axis=-1, keepdims=True) - low
    # Between 0 and 1, the squares can neither overflow nor vanish.
    unit = tf.where(gaps, 0.0, (halves - low) / _or_one(reach))
    unit_mean = _sum(unit) / count
    mean = unit_mean * reach
    if spec.fill == "median" or spec.scale == "robust":
        lower, median, upper = _row_quartiles(halves, gaps, count, spec.length)

    zero = tf.zeros_like(low)
    if spec.scale == "z_score":
        std = tf.sqrt(_sum(tf.where(gaps, 0.0, tf.square(unit - unit_mean))) / count) * reach
        origin, center, spread = low, mean, std
    elif spec.scale == "robust":
        origin, center = median
        spread = (upper[0] - lower[0]) + (upper[1] - lower[1])
    elif spec.scale == "min_max":
        origin, center, spread = low, zero, reach
    else:
        origin, center, spread = zero, zero, zero

    if isinstance(spec.fill, float):
        filler = spec.fill * HALF - origin
    elif spec.fill == "median":
        filler = (median[0] - origin) + median[1]
    else:
        filler = (low - origin) + mean
    return Scaling(origin, center, _or_one(spread), filler)


def _row_quartiles(
    halves: tf.Tensor, gaps: tf.Tensor, count: tf.Tensor, length: int
) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Returns each quartile as a reading and the small step from there, as NumPy interpolates."""
    descending = tf.math.top_k(tf.where(gaps, -FLOAT32_MAX, halves), length).values
    quartiles = []
    for share in 0.75, 0.5, 0.25:
        rank = (count - 1) * share
        above, below = (
            tf.gather(descending, tf.cast(whole, tf.int32), batch_dims=2)
            for whole in (tf.floor(rank), tf.math.ceil(rank))
        )
        quartiles.append((above, (below - above) * (rank - tf.floor(rank))))
    return quartiles


def _sum(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values, axis=-1, keepdims=True)


def _or_one(spread: tf.Tensor) -> tf.Tensor:
    return tf.where(spread > _SMALLEST_SPREAD, spread, HALF)
