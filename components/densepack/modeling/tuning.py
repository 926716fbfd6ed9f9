"""The Tuner's `tuner_fn`. Each trial is fitted on some training rows, and scored on the others."""

import json
import math
import tempfile
from typing import Any

import keras_tuner
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.components.tuner.component import TunerFnResult

from densepack.artifacts import outcomes
from densepack.artifacts.layout import Layout
from densepack.core import progress
from densepack.core.errors import InputError
from densepack.job.resolved import Job
from densepack.modeling import trainer, training
from densepack.modeling.dataset import TrainingData
from densepack.settings.model import Model, Range, Space

_VALIDATION = 1 / 5
_FAILED = 1e30  # The score of a trial whose loss was not finite.
_RATES = Range(min=3e-4, max=2e-2)
_NETWORK = Space(learning_rate=_RATES, batch_size=(32, 64, 256))
_LAYERS = _NETWORK.changed(hidden=((32,), (64,), (256,), (64, 64), (128, 128), (256, 128)))
# By architecture. Any other one gets `_NETWORK`.
_DEFAULT_SPACES = {
    "mlp": _LAYERS,
    "auto": _LAYERS.changed(batch_size=(), learning_rate=Range(min=5e-4, max=5e-3)),
    "rocket": Space(learning_rate=Range(min=1e-4, max=1e-2), epochs=(1, 3, 10, 30)),
}


def tuner_fn(fn_args: FnArgs) -> TunerFnResult:
    """Returns a seeded random search. Of the examples, it reads the training split alone."""
    job = Job.resolved(fn_args.custom_config)
    job = job.changed(model=job.model.changed(quantiles=()), gate={})
    raw, _, data = trainer.prepare(fn_args, job)
    return TunerFnResult(_Search(job, raw.layout, data, fn_args.working_dir), {})


class _Search(keras_tuner.RandomSearch):
    def __init__(self, job: Job, layout: Layout, data: TrainingData, folder: str) -> None:
        model = job.model
        assert model.tune
        self._job, self._layout, self._trials, self._done = job, layout, model.tune.trials, 0
        self._training, validation = data.divided(_VALIDATION)
        if not validation or min(self._training.rows, validation.rows) < 2:
            raise InputError(f"{data.rows} training rows are too few to tune on; unset model.tune")
        self._validation = validation
        space = _hyperparameters(model)
        # A default space must not make things worse, so its first trial is the config as it stands.
        self._first = (
            {} if model.tune.space else {k: json.dumps(getattr(model, k)) for k in space.values}
        )
        super().__init__(
            objective=keras_tuner.Objective("loss", "min"),
            max_trials=model.tune.trials,
            seed=model.seed + 1,  # KerasTuner takes 0 for no seed.
            hyperparameters=space,
            directory=folder,
            project_name="trials",
            overwrite=True,
            max_consecutive_failed_trials=1,
        )

    def run_trial(self, trial: Any) -> dict[str, float]:
        progress.working(f"Tuner, trial {self._done + 1}/{self._trials}")
        if not self._done:
            trial.hyperparameters.values.update(self._first)
        self._done += 1
        chosen = outcomes.tuned_keys(trial.hyperparameters.get_config())
        job = self._job.changed(model=self._job.model.changed(**chosen, pretrained=None))
        with tempfile.TemporaryDirectory() as logs:
            try:
                fitted = trainer.fit(job, self._layout, self._training, None, logs)
                loss = fitted.loss(self._validation)
            except training.Diverged:
                loss = math.nan
        return {"loss": loss if math.isfinite(loss) else _FAILED}


def _hyperparameters(model: Model) -> keras_tuner.HyperParameters:
    given = model.tune and model.tune.space
    space = given or _DEFAULT_SPACES.get(model.architecture, _NETWORK)
    choices = {key: options for key, options in space if options}
    if not given and model.epochs and "epochs" not in choices:
        choices["epochs"] = (model.epochs, None)
    found = keras_tuner.HyperParameters()
    for key, options in choices.items():
        if not isinstance(options, Range):
            found.Choice(key, list(dict.fromkeys(map(json.dumps, options))), ordered=False)
        elif key == "learning_rate":
            found.Float(key, options.min, options.max, sampling="log")
        else:
            found.Int(key, math.ceil(options.min), int(options.max), sampling="log")
    return found
