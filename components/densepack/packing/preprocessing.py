"""Packing inside a Transform `preprocessing_fn`."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from densepack.columns import WHOLE_ROW
from densepack.errors import InputError
from densepack.packing import arithmetic
from densepack.packing.analyzer import analyze
from densepack.packing.gather import Feature, gather
from densepack.recipe import Recipe
from densepack.spec import PackSpec


def pack(inputs: Mapping[str, Feature], spec: PackSpec) -> dict[str, tf.Tensor]:
    """Packs named columns into one filled and scaled tensor. Call it in a `preprocessing_fn`.

    Gaps never influence the statistics. A column that is constant in training is only centred,
    and one that is never observed keeps its slot. However wide the table, there is one analyzer.

    Args:
        inputs: Dense, sparse or ragged columns of floats or integers, with at most one value in
            a cell. Those that `spec` does not name are ignored.
        spec: The columns, and how to pack them.

    Returns:
        `<name>_x` and, with `spec.mask`, `<name>_mask_x`: float32 `[batch, *shape]`, all finite.
    """
    return _pack(gather(inputs, spec.names), spec)


def _pack(values: tf.Tensor, spec: PackSpec) -> dict[str, tf.Tensor]:
    return arithmetic.apply(values, analyze(values, spec), spec)


def preprocessing_fn(
    inputs: Mapping[str, Feature], custom_config: dict[str, Any]
) -> dict[str, tf.Tensor]:
    """Packs what the `data` and `pack` sections declare, and passes the label on as `<label>_x`."""
    recipe = Recipe.from_custom_config(custom_config)
    labels = {f"{name}_x": _label(inputs, name) for name in recipe.data.labels}
    values = inputs[WHOLE_ROW] if WHOLE_ROW in inputs else gather(inputs, recipe.spec.names)
    return _pack(values, recipe.spec) | labels


def _label(inputs: Mapping[str, Feature], name: str) -> tf.Tensor:
    """Returns the label unscaled. An absent one becomes NaN, or empty text."""
    if name not in inputs:
        raise InputError(f"the inputs lack the label {name!r}; check data.label and the schema")
    label = inputs[name]
    if isinstance(label, tf.Tensor):
        return label
    if label.dtype != tf.string:
        return gather(inputs, [name])
    ragged = label if isinstance(label, tf.RaggedTensor) else tf.RaggedTensor.from_sparse(label)
    return ragged.to_tensor("", shape=[None, 1])
