"""Training by gradient descent, counted in epochs."""

import math

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.core import progress
from densepack.core.errors import InputError
from densepack.modeling.dataset import TrainingData
from densepack.settings.model import Model
from densepack.tasks.base import Loss

_FEWEST_TO_SET_ASIDE = 200  # Below this, a validation set is too small to tell when to stop.
_SET_ASIDE_EVERY = 11  # A prime keeps no step with weeks, hours or sensors.
_PATIENCE = 10


def set_aside(data: TrainingData, settings: Model) -> tuple[TrainingData, TrainingData | None]:
    """Returns the rows to fit and, unless `epochs` is set, those that tell when to stop."""
    if settings.epochs or data.rows < _FEWEST_TO_SET_ASIDE:
        return data, None
    aside = np.arange(data.rows) % _SET_ASIDE_EVERY == 0
    return data.only(~aside), data.only(aside)


def train(
    model: keras.Model,
    loss: Loss,
    data: TrainingData,
    aside: TrainingData | None,
    settings: Model,
    log_dir: str,
    fine_tuning: bool,
) -> dict[str, list[float]]:
    """Trains the model, and returns the loss at each epoch.

    With rows set aside, the weights that did best on them are kept. `fine_tuning` is for a head
    that has been solved for already: it takes fewer and smaller steps, and may keep none of them.
    """
    size = settings.batch_size or int(np.clip(data.rows // 64, 32, 256))
    steps = math.ceil(data.rows / size)
    epochs = settings.epochs or min(100, math.ceil((600 if fine_tuning else 6000) / steps))
    rate = settings.learning_rate or (1e-3 if fine_tuning else 2e-3)
    with model.distribute_strategy.scope():
        optimizer = keras.optimizers.legacy.Adam(rate)
        model.compile(
            optimizer, _PerExample(loss), weighted_metrics=[], steps_per_execution=min(64, steps)
        )
    stopping = keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)
    validation, start = aside and aside.batches(256), model.get_weights()
    at_start = model.evaluate(validation, verbose=0) if aside and fine_tuning else math.inf
    history = model.fit(
        data.batches(size, settings.seed),
        validation_data=validation,
        epochs=epochs,
        verbose=0,
        callbacks=[
            _Progress(),
            keras.callbacks.TerminateOnNaN(),
            keras.callbacks.TensorBoard(log_dir, write_graph=False),
            *([stopping] if aside else []),
        ],
    ).history
    if not np.isfinite(history["loss"][-1]):
        raise InputError(
            f"the loss became {history['loss'][-1]} in epoch {len(history['loss'])}; "
            "scale the columns, lower model.learning_rate, or check the custom loss"
        )
    if stopping.best_weights:  # Keras restores them only if it stopped early.
        model.set_weights(stopping.best_weights if stopping.best < at_start else start)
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
