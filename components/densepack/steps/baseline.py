"""Finds the served model in storage, since open-source KFP cannot run TFX's Resolver."""

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import standard_artifacts
from tfx.utils import io_utils, path_utils

from densepack import versions
from densepack.steps.base import Artifacts, Component, Parameters, Timed, spec, uri


class BaselineExecutor(Timed):
    """Copies the served version into the layout of a Model artifact."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        if served := versions.latest(parameters["root"]):
            io_utils.copy_dir(served, path_utils.serving_model_dir(uri(outputs, "model")))


class Baseline(Component):
    """Gives the served model, or an empty artifact before the first push.

    Where TFX's cache is on, `run_id` must be new for each run.
    """

    SPEC_CLASS = spec(
        inputs={},
        outputs={"model": standard_artifacts.Model},
        parameters=("root", "run_id"),
        optional=("run_id",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(BaselineExecutor)


def model_in(artifacts: Artifacts, key: str) -> str | None:
    """Returns the folder of the SavedModel in a Model artifact; None if the artifact is empty."""
    folder = path_utils.serving_model_dir(uri(artifacts, key))
    return folder if versions.is_model(folder) else None
