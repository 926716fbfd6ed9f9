"""Regression losses. Each takes `[batch, targets]` twice and returns `[batch]`.

A NaN in `y_true` is a gap, and is left out of its example's mean.
"""

from __future__ import annotations

from densepack.core.deferred import tf


def mse(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    """The mean squared error."""
    return _observed_mean(tf.square(_errors(y_true, y_pred)), y_true)


def mae(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    """The mean absolute error."""
    return _observed_mean(tf.abs(_errors(y_true, y_pred)), y_true)


def capped_mse(y_true: tf.Tensor, y_pred: tf.Tensor, cap: float = 1.0) -> tf.Tensor:
    """With r an example's root mean squared error: r² up to `cap`, and 2·cap·r - cap² past it.

    Value and slope are continuous at the cap, and the gradient is finite for errors up to 1e30.
    """
    errors = _errors(y_true, y_pred)
    # Dividing by the largest error first keeps the squares, and their gradients, in range.
    unit = tf.stop_gradient(tf.maximum(tf.reduce_max(tf.abs(errors), axis=-1), cap))
    squares = _observed_mean(tf.square(errors / unit[:, None]), y_true)
    within = tf.sqrt(tf.stop_gradient(squares)) * unit <= cap
    # Each branch gets harmless input where it is not chosen: 0 times NaN would still be NaN.
    quadratic = tf.where(within, squares, 0.0) * tf.square(tf.where(within, unit, 0.0))
    linear = 2 * cap * (tf.sqrt(tf.where(within, 1.0, squares)) * unit) - cap**2
    return tf.where(within, quadratic, linear)


def _errors(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.math.is_nan(y_true), 0.0, y_pred - y_true)


def _observed_mean(values: tf.Tensor, y_true: tf.Tensor) -> tf.Tensor:
    observed = tf.reduce_sum(tf.where(tf.math.is_nan(y_true), 0.0, 1.0), axis=-1)
    return tf.reduce_sum(values, axis=-1) / tf.maximum(observed, 1.0)


def finite(predictions: tf.Tensor) -> tf.Tensor:
    """Returns predictions with float32's largest value in place of an overflow."""
    return tf.clip_by_value(predictions, tf.float32.min, tf.float32.max)
