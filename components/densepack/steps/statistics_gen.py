"""TFDV's statistics of each split."""

import apache_beam as beam
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList
from tfx.components.util import tfxio_utils
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import BaseChannel, artifact_utils, standard_artifacts

from densepack._upstream.executors import BeamExecutor
from densepack.artifacts import findings
from densepack.core import files
from densepack.judging.statistics import Statistics
from densepack.steps.base import (
    AnySettings,
    Artifacts,
    Executor,
    Parameters,
    as_parameter,
    filled,
    job_in,
    spec,
)


class StatisticsGenExecutor(Executor, BeamExecutor):
    """Writes the statistics where the stock executor would."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        packed = job_in(parameters, inputs).spec
        (examples,), (statistics,) = inputs["examples"], outputs["statistics"]
        statistics.split_names, statistics.span = examples.split_names, examples.span
        with self.beam_pipeline() as pipeline:
            for split in artifact_utils.decode_split_names(examples.split_names):
                source = tfxio_utils.get_split_tfxio([examples], split, ["StatisticsGen"])
                path = findings.statistics_file(statistics.uri, split)
                _ = (
                    pipeline
                    | f"Read[{split}]" >> source.BeamSource()
                    | f"Statistics[{split}]" >> Statistics(packed.names, packed.missing)
                    | f"Write[{split}]" >> beam.Map(_write, path)
                )


def _write(statistics: DatasetFeatureStatisticsList, path: str) -> None:
    files.write(path, statistics.SerializeToString())


class StatisticsGen(BaseBeamComponent):
    """Gives `outputs["statistics"]`, in which a gap counts as a missing value.

    Args:
        settings: A config, or a mapping of its sections.
        examples: The output of any ExampleGen.
    """

    SPEC_CLASS = spec(
        inputs={"examples": standard_artifacts.Examples},
        outputs={"statistics": standard_artifacts.ExampleStatistics},
        parameters=("settings",),
    )
    EXECUTOR_SPEC = BeamExecutorSpec(StatisticsGenExecutor)

    def __init__(self, settings: AnySettings, examples: BaseChannel) -> None:
        super().__init__(filled(self, examples=examples, settings=as_parameter(settings, "data")))
