"""Models and losses as users would write them."""

import math

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras

import densepack

seen_labels = []


def _inputs(feature_spec):
    return {key: keras.Input(feature.shape, name=key) for key, feature in feature_spec.items()}


def five_dimensions(feature_spec, shape):
    inputs = _inputs(feature_spec)
    hidden = keras.layers.Reshape((2, 3, 2, 2))(inputs["dense_x"])
    hidden = keras.layers.Reshape((6, 2, 2))(keras.layers.Permute((1, 2, 4, 3))(hidden))
    hidden = keras.layers.Flatten()(keras.layers.BatchNormalization()(hidden))
    return keras.Model(inputs, keras.layers.Dense(math.prod(shape))(hidden))


def with_softmax(feature_spec):
    inputs = _inputs(feature_spec)
    return keras.Model(inputs, keras.layers.Dense(2, "softmax")(inputs["dense_x"]))


def too_wide(feature_spec):
    inputs = _inputs(feature_spec)
    return keras.Model(inputs, keras.layers.Dense(7)(inputs["dense_x"]))


def squeezed(feature_spec):
    inputs = _inputs(feature_spec)
    return keras.Model(inputs, tf.squeeze(keras.layers.Dense(2)(inputs["dense_x"])))


def one_number(y_true, y_pred):
    return tf.reduce_mean(y_pred)


def cond_on_a_vector(y_true, y_pred):
    errors = y_pred[:, 0]
    return tf.cond(errors > 1, lambda: errors, lambda: errors**2)


def recording(y_true, y_pred):
    tf.numpy_function(lambda labels: seen_labels.extend(labels[:, 0]), [y_true], [])
    return tf.reduce_mean(tf.square(y_pred - y_true), axis=1)


def logged_with_a_city(inputs):
    logs = {str(n): tf.math.log1p(inputs[str(n)]) for n in range(1, 13)}
    packed = densepack.pack(logs, densepack.PackSpec(columns="1..12"))
    city = tft.compute_and_apply_vocabulary(inputs["city"], num_oov_buckets=1)
    return {**packed, "city_index": city, "0_x": inputs["0"]}


def logged_channels(inputs):
    logs = {str(n): tf.math.log1p(inputs[str(n)]) for n in range(1, 13)}
    spec = densepack.PackSpec(channels={"speed": "1..6", "flow": "7..12"})
    return {**densepack.pack(logs, spec), "0_x": inputs["0"]}
