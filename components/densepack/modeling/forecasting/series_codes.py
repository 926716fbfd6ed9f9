"""Tells which series a window belongs to, by the slots of its keys."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from densepack.artifacts.layout import Layout
from densepack.artifacts.windows import WindowSpec
from densepack.core.series_names import ALL
from densepack.modeling.inputs import Tensors
from densepack.packing import preprocessing

UNKNOWN = np.int64(-1)


def key_slots(spec: WindowSpec, layout: Layout) -> dict[str, int]:
    """Returns the number of slots of each feature that is one of the series' keys."""
    keys = set(map(preprocessing.side_key, spec.static))
    return {s.key: len(s.categories) + 1 for s in layout.features if s.key in keys and s.categories}


def series_codes(given: Tensors, keys: Mapping[str, int]) -> tf.Tensor:
    """Returns one int64 for each window, which tells its series from every other.

    It is `UNKNOWN` if a part of the key has the shared slot, since many series may have that.
    """
    codes = tf.zeros(tf.shape(next(iter(given.values())))[:1], tf.int64)
    for key, slots in keys.items():
        slot = given[key][:, 0]
        codes = tf.where((codes == UNKNOWN) | (slot == 0), UNKNOWN, codes * slots + slot)
    return codes


def slots_of_totals(keys: Mapping[str, int], layout: Layout) -> dict[str, int]:
    """Returns the slot that a total has in each key that is summed over."""
    categories = {side.key: side.categories or [] for side in layout.features}
    return {key: categories[key].index(ALL) + 1 for key in keys if ALL in categories[key]}


def recoded(codes: np.ndarray, old: Mapping[str, int], new: Mapping[str, int]) -> np.ndarray:
    """Returns the codes that the same series have once their keys have gained more slots."""
    found = np.zeros_like(codes)
    sizes = list(old.values())
    for place, key in enumerate(old, start=1):
        found = found * new[key] + codes // math.prod(sizes[place:]) % old[key]
    return found
