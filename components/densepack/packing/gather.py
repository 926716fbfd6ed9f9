"""Named columns, as tensors or inside `tf.Example`, gathered into one row of raw values."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf

from densepack import gaps
from densepack.columns import describe
from densepack.errors import InputError

Feature: TypeAlias = tf.Tensor | tf.SparseTensor | tf.RaggedTensor


def gather(inputs: Mapping[str, Feature], names: Sequence[str]) -> tf.Tensor:
    """Returns float32 `[batch, columns]` in the order of `names`, NaN where a cell is empty."""
    if absent := [name for name in names if name not in inputs]:
        raise InputError(f"the inputs lack {describe(absent)}; check the names and the schema")
    columns = {name: inputs[name] for name in names}
    dense = {n: _column(n, c) for n, c in columns.items() if isinstance(c, tf.Tensor)}
    loose = {n: c for n, c in columns.items() if n not in dense}
    if not loose:
        return tf.concat(list(dense.values()), axis=1)
    values = tf.concat([*dense.values(), _densify(loose)], axis=1)
    slots = {name: slot for slot, name in enumerate([*dense, *loose])}
    return tf.gather(values, [slots[name] for name in names], axis=1)


def _column(name: str, dense: tf.Tensor) -> tf.Tensor:
    if dense.shape[1:].num_elements() not in (1, None):
        raise InputError(f"column {name!r} has shape {dense.shape}; a cell must hold one value")
    if dense.shape[1:].as_list() != [1]:
        dense = tf.reshape(dense, [tf.shape(dense)[0], 1])
    return floats(dense)


def floats(values: tf.Tensor) -> tf.Tensor:
    """Returns numbers of any type, or their text, as float32."""
    if values.dtype == tf.string:  # stock CsvExampleGen makes text of a column with one NA
        gap = "(?i)^({})$".format("|".join(map(re.escape, gaps.WORDS)))
        return tf.strings.to_number(tf.strings.regex_replace(tf.strings.strip(values), gap, "nan"))
    return values if values.dtype == tf.float32 else tf.cast(values, tf.float32)


def _densify(columns: Mapping[str, Feature]) -> tf.Tensor:
    sparse = [c.to_sparse() if isinstance(c, tf.RaggedTensor) else c for c in columns.values()]
    values = [floats(column.values) for column in sparse]
    return _scatter(
        rows=tf.concat([column.indices[:, 0] for column in sparse], axis=0),
        slots=tf.repeat(tf.range(len(sparse), dtype=tf.int64), tf.concat(tf.shape_n(values), 0)),
        values=tf.concat(values, axis=0),
        batch=sparse[0].dense_shape[0],
        names=list(columns),
    )


def _scatter(
    rows: tf.Tensor, slots: tf.Tensor, values: tf.Tensor, batch: tf.Tensor, names: Sequence[str]
) -> tf.Tensor:
    cells, shape = tf.stack([rows, slots], axis=1), tf.stack([batch, len(names)])
    counts = tf.scatter_nd(cells, tf.ones_like(rows), shape)
    crowded = tf.boolean_mask(tf.constant(names), tf.reduce_any(counts > 1, axis=0))
    message = ["More than one value in a cell of column", crowded]
    with tf.control_dependencies([tf.debugging.Assert(tf.size(crowded) == 0, message)]):
        filled = tf.where(counts > 0, tf.scatter_nd(cells, values, shape), math.nan)
    return tf.ensure_shape(filled, [None, len(names)])


class ExampleParser(tf.Module):
    """Gathers columns from serialized `tf.Example`s, whichever type each cell is written in.

    `tf.io.parse_example` would fix one type for each column, and so refuse a 60 sent as an integer.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = tuple(names)
        slots = tf.lookup.KeyValueTensorInitializer(
            list(names), tf.range(len(names), dtype="int64")
        )
        self._slots = tf.lookup.StaticHashTable(slots, default_value=-1)

    def __call__(self, examples: tf.Tensor) -> tf.Tensor:
        """Takes string `[batch]`, and returns float32 `[batch, columns]` with NaN for a gap."""
        _, features = _field(examples, "Example", "features", single=True)
        rows, entries = _field(features, "Features", "feature")
        slots = self._slots.lookup(_field(entries, "Features.FeatureEntry", "key", single=True)[1])
        rows, entries, slots = (tensor[slots >= 0] for tensor in (rows, entries, slots))
        _, cells = _field(entries, "Features.FeatureEntry", "value", single=True)
        owners, values = [], []
        for kind, dtype in ("float", tf.float32), ("int64", tf.int64), ("bytes", tf.string):
            holders, lists = _field(cells, "Feature", f"{kind}_list")
            within, found = _field(lists, f"{kind.capitalize()}List", "value", dtype)
            owners.append(tf.gather(holders, within))
            values.append(floats(found))
        owner = tf.concat(owners, axis=0)
        return _scatter(
            rows=tf.gather(rows, owner),
            slots=tf.gather(slots, owner),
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
    never_empty = tf.concat([messages, [""]], axis=0)  # the decoder refuses an empty batch
    sizes, (padded,) = tf.io.decode_proto(never_empty, f"tensorflow.{kind}", [name], [dtype])
    sizes = (tf.ones_like(sizes) if single else sizes)[:-1]
    present = tf.where(tf.range(tf.shape(padded)[1]) < sizes)
    return present[:, 0], tf.gather_nd(padded, present)
