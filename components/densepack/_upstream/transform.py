"""The insides of tf.Transform: its analyzer nodes, and the graph that it saves."""

from collections.abc import Collection, Mapping
from typing import Any

import apache_beam as beam
import tensorflow as tf
from tensorflow_transform import analyzer_nodes, nodes
from tensorflow_transform.analyzer_nodes import TemporaryAssetInfo, TensorInfo
from tensorflow_transform.saved.saved_transform_io_v2 import SavedModelLoader


def analyze_with_asset(values: tf.Tensor, analyzer: beam.PTransform, shape: list[int]) -> tf.Tensor:
    """Like `tft.experimental.ptransform_analyzer`, which cannot give a tensor and an asset at once.

    The analyzer gives a float32 array of that shape, and the path of a file to keep with the graph.
    """
    outputs = nodes.apply_multi_output_operation(
        analyzer_nodes.PTransform,
        analyzer_nodes.get_input_tensors_value_nodes([values]),
        ptransform=analyzer,
        is_partitionable=False,
        output_tensor_info_list=[
            TensorInfo(tf.float32, shape, None),
            TensorInfo(tf.string, [], TemporaryAssetInfo(b"{}", "text")),
        ],
    )
    constants, _ = map(analyzer_nodes.wrap_as_tensor, outputs)
    return constants


class SavedTransform:
    """A saved Transform graph, which can say what each of its outputs is computed from."""

    def __init__(self, folder: str) -> None:
        self._loader = SavedModelLoader(folder)
        self.resources = self._loader._imported  # An export has to track its tables and assets.
        self._feature_of = {
            tensor.ref(): name
            for name, feature in self._loader._structured_inputs.items()
            for tensor in tf.nest.flatten(feature, expand_composites=True)
        }

    def __call__(self, raw: Mapping[str, Any], keys: Collection[str]) -> dict[str, tf.Tensor]:
        """Computes some of the outputs. `raw` needs only the features that they depend on."""
        outputs = self._loader.apply_transform_model(dict(raw))
        return {key: outputs[key] for key in keys}

    def operations(self, key: str) -> set[tf.Operation]:
        """Returns every operation that an output is computed by."""
        output = tf.nest.flatten(self._loader.structured_outputs[key], expand_composites=True)
        found, pending = set(), [tensor.op for tensor in output]
        while pending:
            if (operation := pending.pop()) not in found:
                found.add(operation)
                pending += [tensor.op for tensor in operation.inputs]
        return found

    def sources(self, key: str) -> set[str]:
        """Returns the names of the raw features that an output depends on."""
        tensors = (t.ref() for operation in self.operations(key) for t in operation.outputs)
        return {self._feature_of[tensor] for tensor in tensors if tensor in self._feature_of}
