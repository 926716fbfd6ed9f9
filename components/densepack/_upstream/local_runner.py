"""The Beam runner for steps on one machine."""

from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner


class LocalRunner(FnApiRunner):
    """Beam's own in-process runner, kept from holding a whole dataset in memory.

    It is chosen outright because Beam's default, from 2.68, first tries to download Prism.
    """

    def run_via_runner_api(self, pipeline_proto: beam_runner_api_pb2.Pipeline, options: Any) -> Any:
        _bypass_needless_steps(pipeline_proto.components)
        return super().run_via_runner_api(pipeline_proto, options)


def pipeline_for(arguments: Sequence[str]) -> beam.Pipeline:
    """Returns a new, empty pipeline, on `LocalRunner` unless the arguments name another runner."""
    return beam.Pipeline(other_runner(arguments) or LocalRunner(), PipelineOptions(list(arguments)))


def other_runner(arguments: Sequence[str]) -> str | None:
    """Returns the runner that the arguments name, unless that is this machine's own."""
    name = PipelineOptions(list(arguments)).view_as(StandardOptions).runner or "direct"
    return None if name.lower() in ("direct", "directrunner") else name


def _is_needless(step: beam_runner_api_pb2.PTransform) -> bool:
    """Whether a step passes its input on unchanged, at a price.

    FnApiRunner buffers all the input of a Flatten, and TFX flattens every dataset, even one. And
    tfx_bsl measures every cell for counters that only a managed runner would show.
    """
    if step.spec.urn == common_urns.primitives.FLATTEN.urn:
        return len(step.inputs) == 1
    return step.unique_name.endswith("/CollectRecordBatchTelemetry/ProfileRecordBatches")


def _bypass_needless_steps(components: beam_runner_api_pb2.Components) -> None:
    transforms = components.transforms
    needless = {name: step for name, step in transforms.items() if _is_needless(step)}
    sources = {
        output: source
        for step in needless.values()
        for output, source in zip(step.outputs.values(), step.inputs.values(), strict=True)
    }
    gone = set(needless)
    while gone:  # a composite that is left empty would pass for a primitive, so it goes too
        for name in gone:
            del transforms[name]
        parents = {name for name, step in transforms.items() if gone & set(step.subtransforms)}
        for name in parents:
            children = transforms[name].subtransforms
            children[:] = [child for child in children if child not in gone]
        gone = {name for name in parents if not transforms[name].subtransforms}
    for step in transforms.values():
        for links in step.inputs, step.outputs:
            for tag in links:
                while links[tag] in sources:
                    links[tag] = sources[links[tag]]
