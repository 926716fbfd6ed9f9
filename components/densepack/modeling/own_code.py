"""A user's own model or loss, tried on real rows so that a wrong shape is found before training."""

import inspect
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.artifacts.layout import Layout
from densepack.core import imports
from densepack.core.errors import InputError
from densepack.modeling import inputs
from densepack.modeling.dataset import TrainingData
from densepack.tasks.base import Loss, Task

_TRIAL_ROWS = (1, 5)


def model(path: str, layout: Layout, task: Task, data: TrainingData) -> keras.Model:
    """Builds the user's model, from `function(feature_spec)` or `function(feature_spec, shape)`."""
    function = imports.load(path)
    arguments = (inputs.feature_spec(layout), task.shape)[
        : len(inspect.signature(function).parameters)
    ]
    built = function(*arguments)
    if not isinstance(built, keras.Model):
        raise InputError(f"{path} must return a tf_keras.Model, not {type(built)}; import tf_keras")
    for rows in _TRIAL_ROWS:
        features = data.sample(rows)[0]
        outputs = _tried(path, (len(features[layout.pack.key]), *task.shape), built, features)
    if task.has_classes and _are_probabilities(outputs.numpy()):
        given = inputs.keras_inputs(layout)
        return keras.Model(given, tf.math.log(built(given) + 1e-12))
    return built


def loss(path: str, network: keras.Model, task: Task, data: TrainingData) -> Loss:
    """Returns the user's loss, which takes `y_true` and `y_pred` and gives one value a row."""
    function = imports.load(path)

    def wrapped(y_true: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        return function(*task.for_custom_loss(y_true, outputs))

    for rows in _TRIAL_ROWS:
        features, y_true, _ = data.sample(rows)
        _tried(path, (len(y_true),), tf.function(wrapped), y_true, network(features))
    return wrapped


def _tried(
    path: str, expected: tuple[int, ...], call: Callable[..., tf.Tensor], *arguments: object
) -> tf.Tensor:
    batch = f"on a batch of {expected[0]}"
    try:
        result = call(*arguments)
    except (ValueError, TypeError, tf.errors.OpError) as error:
        cause = " ".join(str(error).split())[-400:]
        raise InputError(
            f"{path} fails {batch}, where shape {list(expected)} is due: {cause}"
        ) from error
    found = list(result.shape) if tf.is_tensor(result) else f"a {type(result).__name__}"
    if found != list(expected):
        raise InputError(f"{path} {batch}: expected shape {list(expected)}, found {found}")
    return result


def _are_probabilities(outputs: np.ndarray) -> bool:
    """A model that ends in a softmax must not be given a second one."""
    return bool((outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, atol=1e-4))
