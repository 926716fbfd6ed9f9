"""The Beam runner for steps on one machine."""

from typing import Any

from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner


class LocalRunner(FnApiRunner):
    """Beam's own in-process runner, kept from holding a whole dataset in memory.

    It is chosen outright because Beam's default, from 2.68, first tries to download Prism.
    """

    def run_via_runner_api(self, pipeline_proto: beam_runner_api_pb2.Pipeline, options: Any) -> Any:
        _drop_lone_flattens(pipeline_proto.components)
        return super().run_via_runner_api(pipeline_proto, options)


def _drop_lone_flattens(components: beam_runner_api_pb2.Components) -> None:
    """FnApiRunner buffers all the input of a Flatten, and TFX flattens every dataset, even one."""
    transforms = components.transforms
    lone = {
        name: step
        for name, step in transforms.items()
        if step.spec.urn == common_urns.primitives.FLATTEN.urn and len(step.inputs) == 1
    }
    sources = {
        output: source
        for step in lone.values()
        for output, source in zip(step.outputs.values(), step.inputs.values(), strict=True)
    }
    for name in lone:
        del transforms[name]
    for step in transforms.values():
        step.subtransforms[:] = [name for name in step.subtransforms if name not in lone]
        for links in step.inputs, step.outputs:
            for tag in links:
                while links[tag] in sources:
                    links[tag] = sources[links[tag]]
