"""Fits a blessed model again, on the training and the eval rows together."""

import tempfile

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel, standard_artifacts
from tfx.utils import path_utils

from densepack.artifacts import examples, outcomes, pretrained, versions
from densepack.artifacts.ingest import SPLITS
from densepack.artifacts.pretrained import PretrainedRecord
from densepack.core import files
from densepack.core.errors import InputError
from densepack.job.resolved import Job
from densepack.judging import default_gate
from densepack.modeling import trainer
from densepack.reading import stored
from densepack.serving.predictor import Predictor
from densepack.steps.base import (
    AnySettings,
    Artifacts,
    Executor,
    Parameters,
    as_parameter,
    filled,
    job_in,
    model_in,
    spec,
    uri,
)
from densepack.steps.evaluator import JUDGED_ON

_CELLS, _FEWEST_ROWS = 1 << 21, 1000  # Of the eval rows that the two are compared on.


class RefitExecutor(Executor):
    """Keeps the judged model inside the new one. A refused model is passed on as it is.

    So is one whose refit is worse on the eval rows, although only the refit has seen those.
    """

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        judged = path_utils.serving_model_dir(uri(inputs, "judged"))
        target = path_utils.serving_model_dir(uri(outputs, "model"))
        (blessing,) = inputs["blessing"]
        if not blessing.get_int_custom_property("blessed") and not parameters.get("force"):
            files.copy_tree(judged, target)
            return
        job = job_in(parameters, inputs)
        if inputs.get("hyperparameters"):
            tuned = outcomes.read_tuned_keys(uri(inputs, "hyperparameters"))
            job = job.changed(model=job.model.changed(**tuned))
        folders = (examples.folder(uri(inputs, "examples"), split) for split in SPLITS)
        with tempfile.TemporaryDirectory() as logs:
            arguments = FnArgs(
                train_files=[files.join(folder, "*") for folder in folders],
                transform_graph_path=uri(inputs, "transform_graph"),
                base_model=model_in(inputs, "base_model"),
                serving_model_dir=target,
                model_run_dir=logs,
                custom_config=job.custom_config("pack", "model")
                | {trainer.EVERY_OUTPUT: True, trainer.JUDGED: judged},
            )
            trainer.run_fn(arguments)
        if _is_worse(target, judged, blessing.get_string_custom_property(JUDGED_ON), job):
            files.delete_tree(target)
            files.copy_tree(judged, target)
        else:
            files.copy_tree(judged, files.join(target, versions.JUDGED))


def _is_worse(refit: str, judged: str, raw_examples: str, job: Job) -> bool:
    """Compares two exports by the task's first metric, through their own serving graphs."""
    if not raw_examples:
        raise InputError("Refit needs the blessing of densepack's own Evaluator")
    models = Predictor(refit), Predictor(judged)
    layout = models[0].layout
    most = max(_FEWEST_ROWS, _CELLS // layout.row_cost)
    if job.window and PretrainedRecord.find(refit):
        most = pretrained.most_windows(job.window) // 4
    rows = stored.sample(raw_examples, "eval", job, most, layout.inputs)
    misses = {m.folder: m.task.misses(m.task.truth(rows), m(rows)) for m in models}
    return default_gate.is_worse(job, models[0].task, rows, misses[refit], misses[judged])


class Refit(BaseComponent):
    """Gives `outputs["model"]`, for the Pusher to take in place of the Trainer's.

    Args:
        settings: A config, or a mapping of its sections.
        examples: Those that the Trainer took.
        transform_graph: The graph that it took. So are `base_model` and `hyperparameters`.
        model: The Trainer's model.
        blessing: The Evaluator's verdict on that model.
        force: If it is true, a refused model is fitted again too.
    """

    SPEC_CLASS = spec(
        inputs={
            "examples": standard_artifacts.Examples,
            "transform_graph": standard_artifacts.TransformGraph,
            "judged": standard_artifacts.Model,
            "blessing": standard_artifacts.ModelBlessing,
            "base_model": standard_artifacts.Model,
            "hyperparameters": standard_artifacts.HyperParameters,
        },
        outputs={"model": standard_artifacts.Model},
        parameters=("settings", "force"),
        optional=("base_model", "hyperparameters", "force"),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(RefitExecutor)

    def __init__(
        self,
        settings: AnySettings,
        examples: BaseChannel,
        transform_graph: BaseChannel,
        model: BaseChannel,
        blessing: BaseChannel,
        *,
        base_model: BaseChannel | None = None,
        hyperparameters: BaseChannel | None = None,
        force: bool = False,
    ) -> None:
        super().__init__(
            filled(
                self,
                examples=examples,
                transform_graph=transform_graph,
                judged=model,
                blessing=blessing,
                base_model=base_model,
                hyperparameters=hyperparameters,
                settings=as_parameter(settings, "pack", "model"),
                force="true" if force else None,
            )
        )
