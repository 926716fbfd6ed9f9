"""The Trainer's `run_fn`."""

import tempfile
from typing import TYPE_CHECKING

from densepack._upstream import autograph
from densepack.artifacts import outcomes
from densepack.artifacts.layout import Layout
from densepack.job.resolved import Job
from densepack.modeling import inputs, workers
from densepack.modeling.dataset import TrainingData
from densepack.modeling.export import export
from densepack.modeling.learners import Learner
from densepack.modeling.raw_inputs import RawInputs
from densepack.modeling.transformed import Transformed
from densepack.modeling.warm_start import Start

if TYPE_CHECKING:
    from tfx.components.trainer.fn_args_utils import FnArgs

# A key of `custom_config`. If it is set, the network takes every output of the Transform graph that
# is not computed from the label, and otherwise only what the settings declare.
EVERY_OUTPUT = "densepack_every_output"


def run_fn(fn_args: "FnArgs") -> None:
    """Trains on the transformed rows as the `model` section says, and exports the model.

    `custom_config` holds the same `data` and `pack` sections as the Transform step's.
    """
    job = _in_fitted_order(Job.resolved(fn_args.custom_config), fn_args.transform_graph_path)
    if fn_args.hyperparameters and job.model.tune:
        chosen = outcomes.tuned_keys(fn_args.hyperparameters)
        job = job.changed(model=job.model.changed(**chosen))
    if Learner.of(job).descends(job.model):
        workers.strategy()
    elif not workers.is_chief():
        return
    start = Start.find(job.model, fn_args.base_model)
    raw, encoder, data = prepare(fn_args, job, start)

    learner = Learner.of(job)(job, raw.layout, data, start.weights if start else None)
    if start:
        start.restore(learner.network, raw.layout)
    if workers.is_chief():
        learner.fit(data, fn_args.model_run_dir).write(fn_args.model_run_dir)
        export(learner, raw, encoder, fn_args.serving_model_dir)
    else:
        with tempfile.TemporaryDirectory() as logs:
            learner.fit(data, logs)


def _in_fitted_order(job: Job, graph: str) -> Job:
    """TFX sorts a plain mapping's keys, so the channels' order comes from the Transform graph."""
    fitted = Layout.fitted(graph, job.spec).pack.channels
    if not fitted or fitted != job.data.channels:
        return job
    return job.changed(data=job.data.changed(channels=fitted))


def prepare(
    fn_args: "FnArgs", job: Job, start: Start | None = None
) -> tuple[RawInputs, inputs.Encoder, TrainingData]:
    """Completes the layout, and reads the training rows as the network will take them."""
    autograph.exempt_own_code()
    every_output = bool((fn_args.custom_config or {}).get(EVERY_OUTPUT))
    rows = Transformed(fn_args.train_files, fn_args.transform_graph_path, job, every_output)
    layout = rows.layout
    layout.features, codes = rows.side_features(start.layout if start else None)
    order = start.channel_order(layout) if start else Learner.of(job).channel_order(job)
    layout.network_channels = None if order == list(layout.pack.channels) else order
    encoder = inputs.Encoder(layout, codes)
    return RawInputs(rows), encoder, TrainingData(rows, encoder)
