"""The built-in networks. Each takes its inputs from the feature spec, and names no column."""

import math

import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from densepack.modeling.grid import Grid
from densepack.modeling.rocket import FixedFeatures
from densepack.packing.schema import feature_spec
from densepack.recipe import Model
from densepack.spec import PackSpec


def build(settings: Model, spec: PackSpec, output_shape: tuple[int, ...]) -> keras.Model:
    """Returns the network that the settings name, from the packed features to `output_shape`."""
    inputs = {
        key: keras.Input(feature.shape, dtype=feature.dtype, name=key)
        for key, feature in feature_spec(spec).items()
    }

    def viewed(*shape: int) -> tf.Tensor:
        """The tensor and its mask in one shape, joined along the channels."""
        views = [layers.Reshape((*shape, spec.depth))(tensor) for tensor in inputs.values()]
        return layers.Concatenate()(views) if spec.mask else views[0]

    if settings.network == "conv" and settings.task == "interval":
        outputs = _detector(viewed(1, spec.length), Grid(spec.length))
    else:
        if settings.network == "rocket":
            hidden = FixedFeatures(spec.depth, settings.seed)(viewed(spec.length))
        elif settings.network == "conv":
            hidden = _convolutions(viewed(*_plane(spec)))
        else:
            hidden = layers.Flatten()(viewed(spec.length))
            for units in settings.hidden if settings.network == "mlp" else ():
                hidden = layers.Dense(units, activation="relu")(hidden)
        # A linear model has no symmetry to break, and would only have to unlearn random weights.
        start = "zeros" if settings.network == "linear" else "glorot_uniform"
        outputs = layers.Dense(math.prod(output_shape), kernel_initializer=start, name="head")(
            hidden
        )
    return keras.Model(inputs, layers.Reshape(output_shape)(outputs))


def _plane(spec: PackSpec) -> tuple[int, int]:
    """Returns the height and width of the packed shape: `[288, C]` is one line, `[24, 12]` 24."""
    axes = spec.packed_shape[:-1] if spec.depth > 1 else spec.packed_shape
    width = next((size for size in reversed(axes) if size > 1), 1)
    return spec.length // width, width


def _block(hidden: tf.Tensor, filters: int) -> tf.Tensor:
    kernel = (1, 5) if hidden.shape[1] == 1 else (3, 3)
    hidden = layers.Conv2D(filters, kernel, padding="same", use_bias=False)(hidden)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(hidden))


def _convolutions(hidden: tf.Tensor) -> tf.Tensor:
    hidden = _block(hidden, 16)
    while hidden.shape[1] * hidden.shape[2] > 24:
        pool = [min(2, size) for size in hidden.shape[1:3]]
        hidden = _block(layers.AveragePooling2D(pool, padding="same")(hidden), 32)
    return layers.Dropout(0.2)(layers.Flatten()(hidden))


def _detector(hidden: tf.Tensor, grid: Grid) -> tf.Tensor:
    """Fully convolutional, so that what is learnt at one time of day serves at every other."""
    for _ in range(grid.halvings):
        hidden = layers.AveragePooling2D((1, 2), padding="same")(_block(hidden, 16))
    for _ in range(3):
        hidden = _block(hidden, 32)
    return layers.Conv2D(math.prod(grid.shape[1:]), 1, name="head")(hidden)
