"""The schema of the raw rows, and the feature spec of the packed ones."""

import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from densepack.settings.packing import PackSpec


def feature_spec(spec: PackSpec) -> dict[str, tf.io.FixedLenFeature]:
    """Returns the spec that parses what `pack` gives: the tensor and, if asked for, its mask."""
    return {key: tf.io.FixedLenFeature(list(spec.packed_shape), tf.float32) for key in spec.keys}


def raw_schema(batch: pa.RecordBatch, dense: bool) -> schema_pb2.Schema:
    """Returns the schema of examples, from the types of one batch of them.

    Args:
        batch: Some rows as TFX reads them, with a list in each cell.
        dense: Whether every row is known to have every feature. densepack's ExampleGen stores a
            gap as NaN, because a dense tensor is far cheaper to trace and to feed.
    """
    schema = schema_pb2.Schema()
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        feature = schema.feature.add(name=name, type=schema_pb2.FLOAT)
        if not pa.types.is_null(column.type) and not pa.types.is_floating(column.type.value_type):
            whole = pa.types.is_integer(column.type.value_type)
            feature.type = schema_pb2.INT if whole else schema_pb2.BYTES
        if dense:
            feature.presence.min_fraction = 1
            feature.shape.dim.add(size=len(column[0]))
    return schema
