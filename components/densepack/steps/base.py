"""What all the steps share, so that they behave alike on every runner."""

import json
import os
import time
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.io import fileio
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import Artifact, Channel, ComponentSpec
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from densepack._upstream import autograph, beam_costs, executors, frames
from densepack.artifacts import blocks, checksum, versions
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import Step
from densepack.core import files, progress
from densepack.core.errors import InputError
from densepack.job.requested import Settings
from densepack.job.resolved import Job

Artifacts = dict[str, list[Artifact]]
Parameters = dict[str, Any]
AnySettings: TypeAlias = Settings | Mapping[str, Any]
Text: TypeAlias = str | RuntimeParameter
Location: TypeAlias = Text | os.PathLike[str]

_STAMP = "densepack_step"


class Executor(BaseExecutor):
    """Gives a step empty output folders, and marks its outputs with its time and a checksum.

    The step reads a forecast's blocks as windows. Listed before a stock executor among the
    bases, this class wraps that executor.
    """

    @frames.roomy
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Parameters
    ) -> None:
        name, start = type(self).__name__.removesuffix("Executor"), time.perf_counter()
        progress.working(name)
        outputs = [artifact for listed in output_dict.values() for artifact in listed]
        for artifact in outputs:
            for left in files.under(artifact.uri, "**"):  # By a try that was killed.
                files.delete(left)
            fileio.makedirs(artifact.uri)
        autograph.exempt_own_code()
        with beam_costs.cut(), executors.parquet_read_through(blocks.as_windows):
            self.run(input_dict, output_dict, exec_properties)
        for artifact in outputs:
            artifact.set_string_custom_property(checksum.PROPERTY, checksum.of(artifact.uri))
        stamp = json.dumps([name, time.perf_counter() - start, executors.run_id(self)])
        for artifact in outputs:
            artifact.set_string_custom_property(_STAMP, stamp)

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        """Does the step's work. By default, that is the stock executor's."""
        super().Do(inputs, outputs, parameters)

    def show(self, artifact: Artifact, verdict: str, metrics: Metrics) -> None:
        """Gives a Metrics artifact the properties that a console lists."""
        artifact.set_string_custom_property("verdict", verdict)
        for name, value in metrics.items():
            if value is not None:
                artifact.set_float_custom_property(name, value)

    def steps_behind(self, artifacts: list[Artifact]) -> dict[str, Step]:
        """Returns densepack's steps that made these artifacts. One from another run was cached."""
        steps = {}
        for artifact in artifacts:
            if artifact.has_custom_property(_STAMP):
                name, seconds, run = json.loads(artifact.get_string_custom_property(_STAMP))
                cached = run != executors.run_id(self)
                seconds = 0 if cached else round(seconds, 3)
                steps[name] = Step(seconds=seconds, cached=cached, artifact=artifact.uri)
        return steps


def spec(
    inputs: Mapping[str, type[Artifact]],
    outputs: Mapping[str, type[Artifact]],
    parameters: Collection[str],
    optional: Collection[str] = (),
) -> type[ComponentSpec]:
    """Returns the spec of a component whose parameters are all strings."""
    members = {
        "INPUTS": {k: ChannelParameter(kind, optional=k in optional) for k, kind in inputs.items()},
        "OUTPUTS": {k: ChannelParameter(kind) for k, kind in outputs.items()},
        "PARAMETERS": {k: ExecutionParameter(str, optional=k in optional) for k in parameters},
    }
    return type("Spec", (ComponentSpec,), members)


def filled(component: BaseComponent, **given: Any) -> ComponentSpec:
    """Returns a component's spec, with these inputs and parameters and with new outputs."""
    kind = component.SPEC_CLASS
    return kind(**given, **{key: Channel(output.type) for key, output in kind.OUTPUTS.items()})


def as_parameter(settings: AnySettings, *sections: str) -> str:
    """Returns only what a step reads of the settings, so that no other change spoils its cache."""
    return json.dumps(Settings.of(settings).custom_config(*sections))


def job_in(parameters: Parameters, inputs: Artifacts) -> Job:
    """Undoes `as_parameter`, and spells out what the ingest of the step's examples settled."""
    record = IngestRecord.find(uri(inputs, "examples"))
    return Job.resolved(json.loads(parameters["settings"]), record)


def top_level(
    settings: AnySettings, key: str, given: Text | None, default: str | None = None
) -> Text:
    """Returns an argument or, in its place, the `name` or the `root` of a whole config."""
    own = settings.get(key) if isinstance(settings, Mapping) else getattr(settings, key, None)
    if not (found := given or own or default):
        raise InputError(f"give {key}, as an argument or among the settings")
    return as_text(found)


def as_text(place: Location) -> Text:
    """Returns a path as a component's parameter."""
    return place if isinstance(place, RuntimeParameter) else os.fspath(place)


def uri(artifacts: Artifacts, key: str) -> str:
    """Returns the folder of an input or an output."""
    return artifacts[key][0].uri


def model_in(artifacts: Artifacts, key: str) -> str | None:
    """Returns the SavedModel's folder in a Model artifact, or None if that is absent or empty."""
    folder = path_utils.serving_model_dir(uri(artifacts, key)) if artifacts.get(key) else None
    return folder if folder and versions.is_model(folder) else None
