"""Named columns of any type and density, gathered into dense tensors."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf

from densepack.core import gaps
from densepack.core.errors import InputError
from densepack.core.names import describe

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
    positions = {name: position for position, name in enumerate([*dense, *loose])}
    return tf.gather(values, [positions[name] for name in names], axis=1)


def _column(name: str, dense: tf.Tensor) -> tf.Tensor:
    if dense.shape[1:].num_elements() not in (1, None):
        raise InputError(f"column {name!r} has shape {dense.shape}; a cell must hold one value")
    if dense.shape[1:].as_list() != [1]:
        dense = tf.reshape(dense, [tf.shape(dense)[0], 1])
    return floats(dense)


def floats(values: tf.Tensor) -> tf.Tensor:
    """Returns numbers of any type, or their text, as float32."""
    if values.dtype == tf.string:  # The stock CsvExampleGen makes text of a column with one NA.
        gap = "(?i)^({})$".format("|".join(map(re.escape, gaps.WORDS)))
        return tf.strings.to_number(tf.strings.regex_replace(tf.strings.strip(values), gap, "nan"))
    return values if values.dtype == tf.float32 else tf.cast(values, tf.float32)


def _densify(columns: Mapping[str, Feature]) -> tf.Tensor:
    sparse = [c.to_sparse() if isinstance(c, tf.RaggedTensor) else c for c in columns.values()]
    values = [floats(column.values) for column in sparse]
    return scatter(
        rows=tf.concat([column.indices[:, 0] for column in sparse], axis=0),
        positions=tf.repeat(
            tf.range(len(sparse), dtype=tf.int64), tf.concat(tf.shape_n(values), 0)
        ),
        values=tf.concat(values, axis=0),
        batch=sparse[0].dense_shape[0],
        names=list(columns),
    )


def scatter(
    rows: tf.Tensor, positions: tf.Tensor, values: tf.Tensor, batch: tf.Tensor, names: Sequence[str]
) -> tf.Tensor:
    """Returns `[batch, names]` of values in their rows and positions. The other cells are blank."""
    cells, shape = tf.stack([rows, positions], axis=1), tf.stack([batch, len(names)])
    counts = tf.scatter_nd(cells, tf.ones_like(rows), shape)
    crowded = tf.boolean_mask(tf.constant(names), tf.reduce_any(counts > 1, axis=0))
    blank = "" if values.dtype == tf.string else math.nan
    message = ["More than one value in a cell of column", crowded]
    with tf.control_dependencies([tf.debugging.Assert(tf.size(crowded) == 0, message)]):
        filled = tf.tensor_scatter_nd_update(tf.fill(shape, blank), cells, values)
    return tf.ensure_shape(filled, [None, len(names)])


def texts(inputs: Mapping[str, Feature], name: str) -> tf.Tensor:
    """Returns one column as string `[batch]`, with empty text where a cell is empty."""
    if name not in inputs:
        raise InputError(f"the inputs lack {name!r}; check the names and the schema")
    column = inputs[name]
    if isinstance(column, tf.Tensor):
        return tf.reshape(as_text(column), [-1])
    ragged = column if isinstance(column, tf.RaggedTensor) else tf.RaggedTensor.from_sparse(column)
    return ragged.with_values(as_text(ragged.values)).to_tensor("", shape=[None, 1])[:, 0]


def as_text(values: tf.Tensor) -> tf.Tensor:
    """Returns text as it is, and numbers as a file would spell them."""
    if values.dtype == tf.string:
        return values
    if not values.dtype.is_floating:
        return tf.as_string(values)
    whole = tf.math.is_finite(values) & tf.equal(values, tf.round(values))
    return tf.where(whole, tf.as_string(values, precision=0), tf.as_string(values, shortest=True))
