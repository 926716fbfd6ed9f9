"""The built-in networks. Each takes its inputs from the feature spec, and names no column."""

import math
from collections.abc import Callable

import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from densepack.artifacts.layout import Layout
from densepack.modeling import inputs
from densepack.modeling.rocket.features import FixedFeatures
from densepack.modeling.rocket.views import soft_steps
from densepack.settings.model import Model
from densepack.settings.packing import PackSpec
from densepack.tasks.base import Task
from densepack.tasks.grid import Grid

# Takes a layer's output, and adds to each of its channels a weighted sum of the side features.
_WithSide = Callable[[tf.Tensor], tf.Tensor]


def build(model: Model, layout: Layout, task: Task) -> keras.Model:
    """Returns the network that the settings name, from the transformed features to the task's."""
    spec, given = layout.pack, inputs.keras_inputs(layout)
    side = inputs.SideVector(layout.features)(given) if layout.features else None

    def viewed(*shape: int) -> tf.Tensor:
        """The tensor and its mask in one shape, joined along the channels."""
        views = [layers.Reshape((*shape, spec.depth))(given[key]) for key in spec.keys]
        return layers.Concatenate()(views) if spec.mask else views[0]

    def with_side(hidden: tf.Tensor) -> tf.Tensor:
        if side is None:
            return hidden
        # From zero, a category that training seldom shows is left with no random effect.
        shift = layers.Dense(hidden.shape[-1], use_bias=False, kernel_initializer="zeros")(side)
        return hidden + layers.Reshape((*[1] * (hidden.shape.rank - 2), -1))(shift)

    # A linear model has no symmetry to break, and would only have to unlearn random weights.
    start = "zeros" if model.architecture == "linear" else "glorot_uniform"
    head = layers.Dense(math.prod(task.shape), kernel_initializer=start, name="head")
    if model.architecture == "rocket":
        outputs = head(_fixed_features(viewed(spec.length), given, layout))
    elif model.architecture == "conv" and task.grid:
        outputs = _detector(viewed(1, spec.length), task.grid, with_side)
    elif model.architecture == "conv":
        outputs = with_side(head(_convolutions(viewed(*_plane(spec)), with_side)))
    else:
        hidden = layers.Flatten()(viewed(spec.length))
        for units in model.hidden if model.architecture == "mlp" else ():
            hidden = layers.ReLU()(with_side(layers.Dense(units)(hidden)))
        outputs = with_side(head(hidden))
    return keras.Model(given, layers.Reshape(task.shape)(outputs))


def _fixed_features(rows: tf.Tensor, given: dict[str, tf.Tensor], layout: Layout) -> tf.Tensor:
    rows = layers.Activation("linear", name="rows")(rows)
    if not layout.features:
        return FixedFeatures(layout)(rows)
    side = inputs.SideVector(layout.features, soft_steps, name="side")(given)
    return FixedFeatures(layout)(rows, side)


def _plane(spec: PackSpec) -> tuple[int, int]:
    """Returns the height and width of the packed shape: `[288, C]` is one line, `[24, 12]` 24."""
    axes = spec.packed_shape[:-1] if spec.depth > 1 else spec.packed_shape
    width = next((size for size in reversed(axes) if size > 1), 1)
    return spec.length // width, width


def _block(hidden: tf.Tensor, filters: int, with_side: _WithSide) -> tf.Tensor:
    kernel = (1, 5) if hidden.shape[1] == 1 else (3, 3)
    hidden = layers.Conv2D(filters, kernel, padding="same", use_bias=False)(hidden)
    return layers.ReLU()(with_side(layers.BatchNormalization(momentum=0.9)(hidden)))


def _convolutions(hidden: tf.Tensor, with_side: _WithSide) -> tf.Tensor:
    hidden = _block(hidden, 16, with_side)
    while hidden.shape[1] * hidden.shape[2] > 24:
        pool = [min(2, size) for size in hidden.shape[1:3]]
        hidden = _block(layers.AveragePooling2D(pool, padding="same")(hidden), 32, with_side)
    return layers.Dropout(0.2)(layers.Flatten()(hidden))


def _detector(hidden: tf.Tensor, grid: Grid, with_side: _WithSide) -> tf.Tensor:
    """Fully convolutional, so that what is learnt at one time of day serves at every other."""
    for _ in range(grid.halvings):
        hidden = layers.AveragePooling2D((1, 2), padding="same")(_block(hidden, 16, with_side))
    for _ in range(3):
        hidden = _block(hidden, 32, with_side)
    return layers.Conv2D(math.prod(grid.shape[1:]), 1, name="head")(hidden)
