"""The SavedModel and the TFLite file. They take raw values, and transform them as training did."""

import unicodedata
from collections.abc import Callable

import tensorflow as tf

from densepack import tasks
from densepack._upstream import saved_model
from densepack.artifacts import versions, weights
from densepack.artifacts.layout import Layout
from densepack.core import files
from densepack.core.errors import InputError
from densepack.modeling.example_parser import ExampleParser
from densepack.modeling.fitted import Fitted
from densepack.modeling.inputs import Encoder, Tensors
from densepack.modeling.raw_inputs import RawInputs
from densepack.packing import arithmetic, preprocessing
from densepack.packing.gather import as_text, floats
from densepack.tasks.forecast import NO_HISTORY


def export(fitted: Fitted, raw: RawInputs, encoder: Encoder, folder: str, tflite: bool) -> None:
    """Writes to a local folder, with the signatures `serving_default`, `examples`, `transform`."""
    layout, task = raw.layout, tasks.of(raw.layout)
    width, sides = len(layout.pack.names), layout.inputs
    texts, numbers = ([s for s in sides if s.is_text is text] for text in (True, False))
    # Tracking the variables, and not the Keras model, spares tracing every layer again.
    module = tf.Module()
    module.weights = list(fitted.variables)
    module.encoder = encoder
    module.transform = raw.resources
    module.numbers = ExampleParser([*layout.pack.names, *(s.column for s in numbers)], floats)
    module.texts = ExampleParser([s.column for s in texts], as_text) if texts else None
    module.composed = _composing(layout)

    def transformed(values: tf.Tensor, **side: tf.Tensor) -> Tensors:
        # Without this, rows of another width could be reshaped into the wrong number of rows.
        values = tf.ensure_shape(values, [None, width])
        side = {name: tf.reshape(cells, tf.shape(values)[:1]) for name, cells in side.items()}
        for name in (s.name for s in texts if s.kind == "category" and module.composed):
            found = module.composed.lookup(preprocessing.comparable(side[name]))
            side[name] = tf.where(found == "", side[name], found)
        return raw(values, side)

    def traced(function: Callable[..., Tensors]) -> tf.types.experimental.ConcreteFunction:
        specs = {
            s.name: tf.TensorSpec([None], "string" if s.is_text else "float32", s.name)
            for s in sides
        }
        values = tf.TensorSpec([None, width], tf.float32, "values")
        return tf.function(function, autograph=False).get_concrete_function(values=values, **specs)

    def gaps_in(values: tf.Tensor) -> tf.Tensor:
        gaps = arithmetic.gap_mask(values, layout.pack.missing)
        return tf.reshape(gaps, [-1, layout.pack.depth, layout.pack.length])

    call = tf.function(lambda features: fitted.predict(features))

    def answer(values: tf.Tensor, **side: tf.Tensor) -> Tensors:
        features = transformed(values, **side)
        if encoder.takes_lengths:
            features[preprocessing.LENGTHS] = preprocessing.history_lengths(values, layout.pack)
        return task.serve(call(encoder(features)))

    predict = traced(answer)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")], autograph=False)
    def predict_examples(examples: tf.Tensor) -> Tensors:
        table = module.numbers(examples)
        given = {side.name: table[:, width + place] for place, side in enumerate(numbers)}
        if texts:
            given |= zip(
                (s.name for s in texts), tf.unstack(module.texts(examples), axis=1), strict=True
            )
        checks = []
        if layout.history:  # `serve` looks at the other signature's readings itself.
            blank = tf.gather(gaps_in(table[:, :width]), layout.targets, axis=1)
            checks = [
                tf.debugging.Assert(~tf.reduce_any(tf.reduce_all(blank, [1, 2])), [NO_HISTORY])
            ]
        with tf.control_dependencies(checks):
            return predict(values=table[:, :width], **given)

    signatures = {
        "serving_default": predict,
        "examples": predict_examples,
        "transform": traced(transformed),
    }
    tf.saved_model.save(module, folder, signatures)
    saved_model.suit_older_servers(files.join(folder, versions.GRAPH))
    layout.write(folder)
    weights.write(fitted.weights, folder)
    for record in filter(None, (fitted.choice, fitted.pretrained)):
        record.write(folder)
    if tflite:
        files.write(files.join(folder, versions.TFLITE), _to_tflite(predict, module.weights))


def _composing(layout: Layout) -> tf.lookup.StaticHashTable | None:
    """No op joins an accent to its letter, so a table finds the names that are stored apart."""
    names = (name for side in layout.features for name in side.categories or ())
    pairs = {apart: n for n in names if (apart := unicodedata.normalize("NFD", n)) != n}
    if not pairs:
        return None
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer([*pairs], [*pairs.values()]), ""
    )


def _to_tflite(
    predict: tf.types.experimental.ConcreteFunction, variables: list[tf.Variable]
) -> bytes:
    holder = tf.Module()
    holder.weights = list(variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([predict], holder)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        return converter.convert()
    except Exception as error:  # The converter's own error class is private.
        cause = " ".join(str(error).split())[-400:]
        raise InputError(f"the model does not convert to built-in TFLite ops: {cause}") from error
