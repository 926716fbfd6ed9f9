"""The raw schema and the packed feature spec, both generated from the column declaration."""

import math

import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from densepack.recipe import Recipe
from densepack.spec import PackSpec


def feature_spec(spec: PackSpec) -> dict[str, tf.io.FixedLenFeature]:
    """Returns the spec that parses what `pack` gives: the tensor and, if asked for, its mask."""
    keys = [spec.key, spec.mask_key] if spec.mask else [spec.key]
    return {key: tf.io.FixedLenFeature(list(spec.packed_shape), tf.float32) for key in keys}


def raw_schema(recipe: Recipe) -> schema_pb2.Schema:
    """Returns the schema of the ingested rows.

    Each column is represented as a dense tensor with NaN for a gap, which is far cheaper to
    trace and to feed than the sparse tensor that an optional feature would otherwise become.
    """
    schema = schema_pb2.Schema()
    representations = schema.tensor_representation_group[""].tensor_representation
    classes = recipe.data.labels if recipe.model.task == "classification" else ()
    for name in recipe.data.names + recipe.data.labels:
        feature = schema.feature.add(name=name)
        feature.value_count.min = feature.value_count.max = 1
        dense = representations[name].dense_tensor
        dense.column_name = name
        dense.shape.dim.add(size=1)
        if name in classes:
            feature.type, dense.default_value.bytes_value = schema_pb2.BYTES, b""
        else:
            feature.type, dense.default_value.float_value = schema_pb2.FLOAT, math.nan
    return schema
