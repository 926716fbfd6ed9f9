"""Columns out of serialized `tf.Example`s, whichever type each cell is written in.

`tf.io.parse_example` would fix one type for each column, and so refuse a 60 sent as an integer.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from densepack.packing.gather import scatter


class ExampleParser(tf.Module):
    """Gathers some columns as one type."""

    def __init__(self, names: Sequence[str], convert: Callable[[tf.Tensor], tf.Tensor]) -> None:
        """`convert` brings floats, integers and text to the one type."""
        self._names, self._convert = tuple(names), convert
        positions = tf.range(len(names), dtype=tf.int64)
        self._positions = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(names), positions), default_value=-1
        )

    def __call__(self, examples: tf.Tensor) -> tf.Tensor:
        """Takes string `[batch]`, and returns `[batch, columns]` with NaN or "" for a gap."""
        _, features = _field(examples, "Example", "features", single=True)
        rows, entries = _field(features, "Features", "feature")
        positions = self._positions.lookup(
            _field(entries, "Features.FeatureEntry", "key", single=True)[1]
        )
        rows, entries, positions = (tensor[positions >= 0] for tensor in (rows, entries, positions))
        _, cells = _field(entries, "Features.FeatureEntry", "value", single=True)
        owners, values = [], []
        for kind, dtype in ("float", tf.float32), ("int64", tf.int64), ("bytes", tf.string):
            holders, lists = _field(cells, "Feature", f"{kind}_list")
            within, found = _field(lists, f"{kind.capitalize()}List", "value", dtype)
            owners.append(tf.gather(holders, within))
            values.append(self._convert(found))
        owner = tf.concat(owners, axis=0)
        return scatter(
            rows=tf.gather(rows, owner),
            positions=tf.gather(positions, owner),
            values=tf.concat(values, axis=0),
            batch=tf.size(examples, tf.int64),
            names=self._names,
        )


def _field(
    messages: tf.Tensor, kind: str, name: str, dtype: tf.DType = tf.string, single: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a field's values, flat, after the index of the message that holds each.

    With `single`, every message gives exactly one value, if need be the default.
    """
    never_empty = tf.concat([messages, [""]], axis=0)  # The decoder refuses an empty batch.
    sizes, (padded,) = tf.io.decode_proto(never_empty, f"tensorflow.{kind}", [name], [dtype])
    sizes = (tf.ones_like(sizes) if single else sizes)[:-1]
    present = tf.where(tf.range(tf.shape(padded)[1]) < sizes)
    return present[:, 0], tf.gather_nd(padded, present)
