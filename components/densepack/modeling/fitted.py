"""What training gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from densepack.artifacts.choice import Choice
from densepack.artifacts.curves import Curves
from densepack.artifacts.pretrained import PretrainedRecord
from densepack.modeling.dataset import TrainingData
from densepack.modeling.inputs import Tensors


@dataclass(frozen=True)
class Fitted:
    """A model that is ready to be exported."""

    predict: Callable[[Tensors], tf.Tensor]  # From the network's inputs to what the task serves.
    loss: Callable[[TrainingData], float]  # The mean on any rows.
    curves: Curves
    weights: list[np.ndarray]  # What a warm start continues from.
    variables: list[tf.Variable] = field(default_factory=list)  # Any that `predict` reads.
    choice: Choice | None = None  # Of the built-in forecaster.
    pretrained: PretrainedRecord | None = None
