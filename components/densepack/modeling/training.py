"""The training loop, for every network that is fitted by gradient descent."""

import math
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from densepack.core import progress
from densepack.core.errors import InputError
from densepack.tasks.base import Loss


class Diverged(InputError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network learns."""

    epochs: int
    steps: int  # In each epoch.
    rate: float
    patience: int = 10  # How many epochs may pass with no better loss on the validation rows.


@dataclass(frozen=True)
class History:
    """How a training went."""

    losses: dict[str, list[float]]  # After each epoch, by the rows that they were measured on.
    epochs: int  # How many epochs lie behind the weights that were kept.


def train(
    model: keras.Model,
    loss: Loss,
    batches: tf.data.Dataset,
    validation: tf.data.Dataset | None,
    schedule: Schedule,
    log_dir: str | None,
) -> History:
    """Trains a model. It keeps the weights that did best on any validation rows, even its first."""
    with model.distribute_strategy.scope():
        optimizer, at_once = keras.optimizers.legacy.Adam(schedule.rate), min(256, schedule.steps)
        model.compile(
            optimizer, _PerExample(loss), weighted_metrics=[], steps_per_execution=at_once
        )
    stopping = keras.callbacks.EarlyStopping(patience=schedule.patience, restore_best_weights=True)
    callbacks = [_Progress(), keras.callbacks.TerminateOnNaN()]
    callbacks += [keras.callbacks.TensorBoard(log_dir, write_graph=False)] if log_dir else []
    callbacks += [] if validation is None else [stopping]
    first = model.get_weights()
    at_first = math.inf if validation is None else model.evaluate(validation, verbose=0)
    history = model.fit(
        batches,
        validation_data=validation,
        epochs=schedule.epochs,
        steps_per_epoch=schedule.steps if batches.cardinality() < 0 else None,
        verbose=0,
        callbacks=callbacks,
    ).history
    if not np.isfinite(history["loss"][-1]):
        raise Diverged(
            f"the loss became {history['loss'][-1]} in epoch {len(history['loss'])}; "
            "scale the columns, lower model.learning_rate, or check the custom loss"
        )
    epochs = schedule.epochs
    if stopping.best_weights:  # Keras restores them only if it stopped early.
        epochs = 0 if at_first <= stopping.best else stopping.best_epoch + 1
        model.set_weights(stopping.best_weights if epochs else first)
    names = {"loss": "training rows", "val_loss": "validation rows"}
    return History({name: history[key] for key, name in names.items() if key in history}, epochs)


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
