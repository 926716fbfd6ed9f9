"""The way from a request's raw values into the Transform graph."""

import math

import numpy as np
import tensorflow as tf

from densepack.artifacts import examples
from densepack.artifacts.layout import Layout, SideInput
from densepack.core.errors import InputError
from densepack.core.names import identifier
from densepack.modeling.inputs import Tensors
from densepack.modeling.transformed import Transformed
from densepack.packing import arithmetic, preprocessing
from densepack.packing.gather import Feature, floats
from densepack.packing.scaling import fitted_scaling
from densepack.settings.data import FeatureKind

_PLUMBING = ("Const", "Identity", "NoOp", "Placeholder", "PlaceholderWithDefault")


class RawInputs:
    """Computes the transformed features from `values` and the side inputs.

    Where a `preprocessing_fn` does nothing to the readings but pack them, they are packed straight
    from `values`. The result is the same, and a request may then hold a gap or a fraction in a
    column that the schema took for integers.

    Attributes:
        layout: The model's layout, which also says what its signatures take.
    """

    def __init__(self, rows: Transformed, layout: Layout) -> None:
        self._graph, self._packing, spec = rows.graph, rows.packing, layout.pack
        self._spec, self._whole = rows.output.raw_feature_spec(), examples.whole_row(spec.names)
        raw = all(map(self._is_only_packed, spec.keys))
        self._keys = [*(side.key for side in layout.features), *([] if raw else spec.keys)]
        self._sources = set().union(*map(self._graph.sources, self._keys))
        declared = rows.job.data.side_features
        inputs = [
            SideInput(
                column=name, name=identifier(name), kind=declared.get(name) or self._kind(name)
            )
            for name in sorted(self._sources - {self._whole, *spec.names})
        ]
        self.layout = layout.model_copy(update={"raw": raw, "inputs": inputs})
        self.resources = self._graph.resources if self._keys else None

    def __call__(self, values: tf.Tensor, side: Tensors) -> Tensors:
        """Takes float32 `[batch, columns]`, and `[batch]` side inputs by their names."""
        spec = self.layout.pack
        found = (
            arithmetic.apply(values, fitted_scaling(self.layout), spec) if self.layout.raw else {}
        )
        if not self._keys:
            return found
        raw = self._readings(values, self._sources)
        raw |= {i.column: self._as_stored(side[i.name], i.column) for i in self.layout.inputs}
        return found | self._graph(raw, self._keys)

    def _kind(self, name: str) -> FeatureKind:
        feature = self._spec[name]
        if isinstance(feature, tf.io.FixedLenFeature) and math.prod(feature.shape) > 1:
            raise InputError(f"the feature {name!r} holds several values, which cannot be served")
        return "category" if feature.dtype == tf.string else "number"

    def _is_only_packed(self, key: str) -> bool:
        scopes = {
            op.name.partition("/")[0]
            for op in self._graph.operations(key)
            if op.type not in _PLUMBING
        }
        spec, sources = self._packing.pack, self._graph.sources(key)
        if len(scopes) > 1 or not scopes.pop().startswith(preprocessing.SCOPE):
            return False
        if sources == {self._whole} or sources != set(spec.names):
            return sources == {self._whole}
        # The function may still have handed `pack` the columns under one another's names.
        probe = tf.range(1, len(spec.names) + 1, dtype=tf.float32)[None]
        expected = arithmetic.apply(probe, fitted_scaling(self._packing), spec)[key]
        found = self._graph(self._readings(probe, sources), [key])[key]
        return np.allclose(found, expected, rtol=1e-5, atol=1e-5)

    def _readings(self, values: tf.Tensor, wanted: set[str]) -> dict[str, Feature]:
        found = {self._whole: values} if self._whole in wanted else {}
        if wanted.intersection(names := self._packing.pack.names):
            # The ingest makes gaps of the `missing` values before a user's function sees them.
            absent = arithmetic.gap_mask(values, self._packing.pack.missing)
            columns = zip(
                names, tf.unstack(tf.where(absent, math.nan, values), axis=1), strict=True
            )
            found |= {
                name: self._as_stored(cells, name) for name, cells in columns if name in wanted
            }
        return found

    def _as_stored(self, cells: tf.Tensor, name: str) -> Feature:
        """Returns `[batch]` text or floats with the type and the density that the schema gives."""
        feature = self._spec[name]
        cells = cells if feature.dtype == cells.dtype else floats(cells)
        if isinstance(feature, tf.io.FixedLenFeature):
            return tf.reshape(_cast(cells, feature.dtype, name), [-1, *feature.shape])
        rows = tf.where(cells != "" if cells.dtype == tf.string else tf.math.is_finite(cells))
        values = _cast(tf.gather_nd(cells, rows), feature.dtype, name)
        return tf.SparseTensor(
            tf.pad(rows, [[0, 0], [0, 1]]), values, [tf.size(cells, tf.int64), 1]
        )


def _cast(cells: tf.Tensor, dtype: tf.DType, name: str) -> tf.Tensor:
    if dtype == cells.dtype:
        return cells
    if dtype == tf.string:
        return tf.as_string(cells, precision=9, scientific=True)
    whole = tf.reduce_all(tf.equal(cells, tf.round(cells)))
    message = [f"{name} must be a whole number, as the schema says"]
    with tf.control_dependencies([tf.debugging.Assert(whole, message)]):
        return tf.cast(cells, dtype)
