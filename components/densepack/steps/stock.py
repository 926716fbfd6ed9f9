"""TFX's own StatisticsGen, Transform and Trainer, timed and run like the other steps."""

from unittest import mock

import apache_beam as beam
from tfx import components
from tfx.components.statistics_gen import executor as statistics_gen
from tfx.components.trainer import executor as trainer
from tfx.components.transform import executor as transform
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec, ExecutorClassSpec

from densepack import compat
from densepack.steps.base import Artifacts, OnBeam, Parameters, Timed


class StatisticsGenExecutor(OnBeam, statistics_gen.Executor):
    """The stock executor, spared work that nothing reads."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        with compat.only_quantiles_asked_for():
            super().run(inputs, outputs, parameters)


class StatisticsGen(components.StatisticsGen):
    """TFDV's statistics of each split."""

    EXECUTOR_SPEC = BeamExecutorSpec(StatisticsGenExecutor)


class _Uncompressed(transform.TransformProcessor):
    """Floats barely compress, and gzip would take longer than all the rest of a row's packing."""

    def _EncodeAndWrite(
        self, schema: object, file_format: str, output_path: str
    ) -> beam.PTransform:
        encode = beam.ParDo(self._RecordBatchToExamplesFn(schema))
        return encode | beam.Values() | beam.io.WriteToTFRecord(output_path)


class TransformExecutor(OnBeam, transform.Executor):
    """The stock executor, writing plain TFRecords. TFX's readers tell them by their names."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        with mock.patch.object(transform, "TransformProcessor", _Uncompressed):
            super().run(inputs, outputs, parameters)


class Transform(components.Transform):
    """Fits and applies the packing."""

    EXECUTOR_SPEC = BeamExecutorSpec(TransformExecutor)


class TrainerExecutor(Timed, trainer.GenericExecutor):
    """The stock executor."""


class Trainer(components.Trainer):
    """Trains and exports the model."""

    EXECUTOR_SPEC = ExecutorClassSpec(TrainerExecutor)
