"""What the default model's layers share."""

import math

import numpy as np
import tensorflow as tf
import tf_keras as keras


class FixedLayer(keras.layers.Layer):
    """A layer whose weights are set from the training rows, and never by gradient descent."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(trainable=False, name=name)

    def constant(self, name: str, initial: np.ndarray) -> tf.Variable:
        """Adds a weight."""
        return self.add_weight(
            name, initial.shape, initializer=lambda *_, **__: np.float32(initial), trainable=False
        )


def reciprocal(values: np.ndarray, noise: float | np.ndarray = 1e-10) -> np.ndarray:
    """Returns 1 / values, and 0 for what is no more than rounding noise."""
    return (values > noise) / np.where(values > noise, values, 1)


def flat(tensor: tf.Tensor) -> tf.Tensor:
    """Returns `[batch, everything else]`."""
    return tf.reshape(tensor, [-1, math.prod(tensor.shape[1:])])
