"""What all the steps share, so that they behave alike on every runner."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.io import fileio
from tfx.types import Artifact, Channel, ComponentSpec
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from densepack import progress
from densepack.reporting.summary import Step
from densepack.steps.local_beam import LocalRunner

Artifacts = dict[str, list[Artifact]]
Parameters = dict[str, Any]

_STAMP = "densepack_step"


class Timed(BaseExecutor):
    """Gives a step empty output folders, and stamps its outputs with its time.

    Listed before a stock executor among the bases, it wraps that executor.
    """

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Parameters
    ) -> None:
        name, start = type(self).__name__.removesuffix("Executor"), time.perf_counter()
        progress.working(name)
        for (artifact,) in output_dict.values():
            if fileio.exists(artifact.uri):  # left by a try that was killed
                fileio.rmtree(artifact.uri)
            fileio.makedirs(artifact.uri)
        self.run(input_dict, output_dict, exec_properties)
        stamp = json.dumps([name, time.perf_counter() - start, self._context.pipeline_run_id])
        for (artifact,) in output_dict.values():
            artifact.set_string_custom_property(_STAMP, stamp)

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        """Does the step's work. By default, that is the stock executor's."""
        super().Do(inputs, outputs, parameters)

    def steps_behind(self, artifacts: list[Artifact]) -> dict[str, Step]:
        """Returns the steps that made these artifacts. One from another run was cached."""
        steps = {}
        for artifact in artifacts:
            name, seconds, run = json.loads(artifact.get_string_custom_property(_STAMP))
            cached = run != self._context.pipeline_run_id
            seconds = 0 if cached else round(seconds, 3)
            steps[name] = Step(seconds=seconds, cached=cached, artifact=artifact.uri)
        return steps


class OnBeam(Timed, BaseBeamExecutor):
    """A step that runs a Beam pipeline: on `LocalRunner`, unless its arguments name a runner."""

    def __init__(self, context: BaseBeamExecutor.Context) -> None:
        # Given any argument, TFX would build a source archive of itself for the workers.
        arguments, context.beam_pipeline_args = context.beam_pipeline_args, []
        super().__init__(context)
        self._beam_pipeline_args = list(arguments or [])

    def _make_beam_pipeline(self) -> beam.Pipeline:
        options = PipelineOptions(self._beam_pipeline_args)
        runner = options.view_as(StandardOptions).runner or LocalRunner()
        return beam.Pipeline(runner, options)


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


class Component(BaseComponent):
    """A component that takes its inputs and parameters by keyword."""

    def __init__(self, **given: Any) -> None:
        outputs = {key: Channel(output.type) for key, output in self.SPEC_CLASS.OUTPUTS.items()}
        super().__init__(self.SPEC_CLASS(**given, **outputs))


class BeamComponent(Component, BaseBeamComponent):
    """The same, for an `OnBeam` executor."""


def uri(artifacts: Artifacts, key: str) -> str:
    """Returns the folder of an input or output."""
    return artifacts[key][0].uri
