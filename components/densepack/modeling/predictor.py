"""An exported model, loaded to score raw values through its own serving graph."""

import numpy as np
import tensorflow as tf

from densepack import files, versions
from densepack.errors import InputError
from densepack.layout import Layout

_CHUNK_CELLS = 1 << 18
_TFLITE_TOLERANCE = 1e-3


class Predictor:
    """A model's `serving_default` signature and its layout."""

    def __init__(self, folder: str) -> None:
        self.layout = Layout.read(folder)
        self._folder = folder
        self._model = tf.saved_model.load(folder)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Takes float32 `[rows, columns]`; gives `[rows, n]` probabilities or predictions."""
        size = max(1, _CHUNK_CELLS // values.shape[1])
        serve = self._model.signatures["serving_default"]
        chunks = (values[start : start + size] for start in range(0, len(values), size))
        return np.concatenate([_numbers(serve(values=tf.constant(chunk))) for chunk in chunks])

    def verify_tflite(self, values: np.ndarray) -> None:
        """Raises unless the export's TFLite file agrees with its SavedModel on these rows."""
        content = files.read(files.join(self._folder, versions.TFLITE))
        run = tf.lite.Interpreter(model_content=content).get_signature_runner("serving_default")
        expected = self(values)
        unit = np.maximum(1, np.abs(expected).max(axis=0))
        worst = (np.abs(_numbers(run(values=values)) - expected) / unit).max()
        if not worst <= _TFLITE_TOLERANCE:
            raise InputError(
                f"the TFLite export differs from the SavedModel by {worst:.3g} on eval rows, so "
                "nothing was pushed; change the model, or unset model.tflite"
            )


def _numbers(outputs: dict[str, tf.Tensor]) -> np.ndarray:
    numbers = np.asarray(outputs.get("probabilities", outputs["prediction"]))
    return numbers.reshape(len(numbers), -1)
