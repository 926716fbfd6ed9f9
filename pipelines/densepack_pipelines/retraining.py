"""The daily pipeline's last step on Kubeflow, when it is to train again by itself.

Vertex AI and KFP do not agree on how a step's result can be a condition for other steps. So this
one step runs the whole training pipeline in its own container.
"""

import json
import os
import subprocess
import sys
import tempfile

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel
from tfx.types.experimental import simple_artifacts

from densepack.artifacts.monitoring import Monitoring
from densepack.artifacts.summary import Summary
from densepack.core import files
from densepack.core.errors import InputError, Refused
from densepack.steps.base import (
    Artifacts,
    Executor,
    Location,
    Parameters,
    as_text,
    filled,
    spec,
    uri,
)
from densepack_pipelines.config import Config

_BAD_INPUT, _REFUSED = 2, 3


class RetrainExecutor(Executor):
    """Raises if the forecasts have degraded, unless a new model has been pushed for that."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        found = Monitoring.read(uri(inputs, "summary"))
        if found.asks_for_training:
            outcome = _trained(json.loads(parameters["settings"]), parameters["root"])
            if not outcome.pushed:
                raise Refused(f"{found.headline} {outcome.headline}")
        elif found.degraded:
            raise Refused(found.headline)


def _trained(sections: dict[str, object], root: str) -> Summary:
    """A pipeline needs a process to itself. A pod has no ML Metadata of earlier runs."""
    with tempfile.TemporaryDirectory() as folder:
        places = {"root": root, "metadata": folder if files.is_url(root) else None}
        files.write(config := os.path.join(folder, "config.yaml"), json.dumps(sections | places))
        done = subprocess.run(
            [sys.executable, "-m", "densepack_pipelines", "run", config, "--verbose"]
        )
    if done.returncode == _BAD_INPUT:
        raise InputError("the training pipeline stopped at bad input; this step's log says why")
    if done.returncode != _REFUSED:
        done.check_returncode()
    return Summary.read(root)


class Retrain(BaseComponent):
    """Takes the place of `Verdict`, after a `Monitor`."""

    SPEC_CLASS = spec({"summary": simple_artifacts.Metrics}, {}, ("settings", "root"))
    EXECUTOR_SPEC = ExecutorClassSpec(RetrainExecutor)

    def __init__(self, config: Config, root: Location, summary: BaseChannel) -> None:
        settings = config.model_dump_json(exclude={"kubeflow", "root", "metadata"})
        super().__init__(filled(self, settings=settings, root=as_text(root), summary=summary))
