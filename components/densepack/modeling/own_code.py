"""A user's own model or loss, tried on real rows so that a wrong shape is found before training."""

import inspect
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack import custom
from densepack.errors import InputError
from densepack.modeling.dataset import TrainingData
from densepack.modeling.tasks import Classification, Loss, Task
from densepack.packing.schema import feature_spec
from densepack.spec import PackSpec

_TRIAL_ROWS = (1, 5)


def model(path: str, spec: PackSpec, task: Task, data: TrainingData) -> keras.Model:
    """Builds the user's model, from `function(feature_spec)` or `function(feature_spec, shape)`."""
    function = custom.load(path)
    arguments = (feature_spec(spec), task.shape)[: len(inspect.signature(function).parameters)]
    built = function(*arguments)
    if not isinstance(built, keras.Model):
        raise InputError(f"{path} must return a tf_keras.Model, not {type(built)}; import tf_keras")
    for rows in _TRIAL_ROWS:
        features = data.head(rows)[0]
        outputs = _tried(path, (len(features[spec.key]), *task.shape), built, features)
    if isinstance(task, Classification) and _are_probabilities(outputs.numpy()):
        inputs = {key: keras.Input(f.shape, name=key) for key, f in feature_spec(spec).items()}
        return keras.Model(inputs, tf.math.log(built(inputs) + 1e-12))
    return built


def loss(path: str, network: keras.Model, task: Task, data: TrainingData) -> Loss:
    """Returns the user's loss, which takes `y_true` and `y_pred` and gives one value a row."""
    function = custom.load(path)

    def wrapped(y_true: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        return function(*task.for_custom_loss(y_true, outputs))

    for rows in _TRIAL_ROWS:
        features, y_true, _ = data.head(rows)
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
