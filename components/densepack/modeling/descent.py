"""Training by gradient descent, counted in epochs."""

import math

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack import progress
from densepack.errors import InputError
from densepack.modeling.dataset import TrainingData
from densepack.modeling.tasks import Loss
from densepack.recipe import Model

_FEWEST_TO_CARVE = 200  # below this, a validation set is too small to tell when to stop
_CARVE_EVERY = 11  # a prime, so that it keeps no step with weeks, hours or sensors
_PATIENCE = 10


def train(
    model: keras.Model,
    loss: Loss,
    data: TrainingData,
    settings: Model,
    log_dir: str,
    fine_tuning: bool,
) -> dict[str, list[float]]:
    """Trains the model, and returns the loss at each epoch.

    With `settings.epochs`, every row is seen exactly that often. Without, some training rows are
    set aside, and the weights that did best on them are kept. `fine_tuning` is for a head that has
    been solved for already, and takes fewer and smaller steps.
    """
    size = settings.batch_size or int(np.clip(data.rows // 64, 32, 256))
    steps = math.ceil(data.rows / size)
    epochs = settings.epochs or min(100, math.ceil((600 if fine_tuning else 6000) / steps))
    carve = not settings.epochs and data.rows >= _FEWEST_TO_CARVE

    def carved(number: tf.Tensor) -> tf.Tensor:
        return (number % _CARVE_EVERY == 0) & carve

    model.compile(
        keras.optimizers.legacy.Adam(settings.learning_rate or (1e-3 if fine_tuning else 2e-3)),
        _PerExample(loss),
        weighted_metrics=[],
        steps_per_execution=min(64, steps),
    )
    stopping = keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)
    history = model.fit(
        data.batches(size, lambda number: ~carved(number), settings.seed),
        validation_data=data.batches(256, carved) if carve else None,
        epochs=epochs,
        verbose=0,
        callbacks=[
            _Progress(),
            keras.callbacks.TerminateOnNaN(),
            keras.callbacks.TensorBoard(log_dir, write_graph=False),
            *([stopping] if carve else []),
        ],
    ).history
    if not np.isfinite(history["loss"][-1]):
        raise InputError(
            f"the loss became {history['loss'][-1]} in epoch {len(history['loss'])}; "
            "scale the columns, lower model.learning_rate, or check the custom loss"
        )
    if stopping.best_weights:  # Keras restores them only if it stopped early
        model.set_weights(stopping.best_weights)
    names = {"loss": "training rows", "val_loss": "rows set aside"}
    return {name: history[key] for key, name in names.items() if key in history}


class _PerExample(keras.losses.Loss):
    def __init__(self, loss: Loss) -> None:
        super().__init__(name="per_example")
        self._loss = loss

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return self._loss(y_true, y_pred)


class _Progress(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        steps, epochs = self.params["steps"], self.params["epochs"]
        done = self._epoch * steps + batch + 1
        progress.working(f"Trainer, epoch {self._epoch + 1}/{epochs}", done, steps * epochs)
