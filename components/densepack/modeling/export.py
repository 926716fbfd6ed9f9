"""The SavedModel and the TFLite file: raw values in, the training's own packing inside."""

import tensorflow as tf
import tf_keras as keras

from densepack import files, versions
from densepack.errors import InputError
from densepack.layout import Layout
from densepack.modeling import warm_start
from densepack.modeling.tasks import task_of
from densepack.packing import arithmetic
from densepack.packing.gather import ExampleParser
from densepack.packing.scaling import fitted_scaling

Tensors = dict[str, tf.Tensor]


def export(model: keras.Model, layout: Layout, folder: str, tflite: bool = False) -> None:
    """Writes the model with the signatures `serving_default`, `examples` and `transform`."""
    spec, scaling, task = layout.pack, fitted_scaling(layout), task_of(layout)
    raw = [tf.TensorSpec([None, len(spec.names)], tf.float32, "values")]
    # Tracking the variables, not the Keras model, spares tracing every layer again.
    module = tf.Module()
    module.weights = list(model.variables)
    module.parser = ExampleParser(spec.names)

    def packed(values: tf.Tensor) -> Tensors:
        # Without this, rows of another width could be reshaped into the wrong number of rows.
        values = tf.ensure_shape(values, raw[0].shape)
        return arithmetic.apply(values, scaling, spec)

    @tf.function(input_signature=raw)
    def predict(values: tf.Tensor) -> Tensors:
        return task.serve(model(packed(values), training=False))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")], autograph=False)
    def predict_examples(examples: tf.Tensor) -> Tensors:
        return predict(module.parser(examples))

    signatures = {
        "serving_default": predict,
        "examples": predict_examples,
        "transform": tf.function(packed, input_signature=raw, autograph=False),
    }
    tf.saved_model.save(module, folder, signatures)
    layout.write(folder)
    warm_start.save(model, folder)
    if tflite:
        files.write(files.join(folder, versions.TFLITE), _to_tflite(predict, model))


def _to_tflite(predict: tf.types.experimental.PolymorphicFunction, model: keras.Model) -> bytes:
    holder = tf.Module()
    holder.weights = list(model.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [predict.get_concrete_function()], holder
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        return converter.convert()
    except Exception as error:  # the converter's own error class is private
        cause = " ".join(str(error).split())[-400:]
        raise InputError(f"the model does not convert to built-in TFLite ops: {cause}") from error
