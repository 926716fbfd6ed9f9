"""The raw schema and the packed feature spec, both generated from the column declaration."""

import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from densepack.columns import MAX_TRACED_COLUMNS, WHOLE_ROW
from densepack.recipe import Recipe
from densepack.spec import PackSpec


def feature_spec(spec: PackSpec) -> dict[str, tf.io.FixedLenFeature]:
    """Returns the spec that parses what `pack` gives: the tensor and, if asked for, its mask."""
    keys = [spec.key, spec.mask_key] if spec.mask else [spec.key]
    return {key: tf.io.FixedLenFeature(list(spec.packed_shape), tf.float32) for key in keys}


def raw_schema(recipe: Recipe) -> schema_pb2.Schema:
    """Returns the schema of the ingested rows.

    A gap is stored as NaN, so each column is a dense tensor. That is far cheaper to trace and to
    feed than the sparse tensor that an optional feature would become.
    """
    schema = schema_pb2.Schema()
    classes = recipe.data.labels if recipe.model.task == "classification" else ()
    width = len(recipe.data.names)
    sizes = (
        {WHOLE_ROW: width} if width > MAX_TRACED_COLUMNS else dict.fromkeys(recipe.data.names, 1)
    )
    for name, size in (sizes | dict.fromkeys(recipe.data.labels, 1)).items():
        kind = schema_pb2.BYTES if name in classes else schema_pb2.FLOAT
        feature = schema.feature.add(name=name, type=kind)
        feature.presence.min_fraction = 1
        feature.shape.dim.add(size=size)
    return schema
