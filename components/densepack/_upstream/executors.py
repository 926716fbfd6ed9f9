"""The insides of TFX's executors."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import apache_beam as beam
import pyarrow as pa
from tfx.components.pusher import executor as pusher
from tfx.components.transform import executor as transform
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.types import Artifact
from tfx_bsl.tfxio.parquet_tfxio import ParquetTFXIO

from densepack._upstream.local_runner import other_runner, pipeline_for
from densepack._upstream.tfrecords import BatchSink


def run_id(executor: BaseExecutor) -> str | None:
    """Returns the id of the pipeline run that an executor is part of."""
    return executor._context.pipeline_run_id


class BeamExecutor(BaseBeamExecutor):
    """Runs its Beam pipelines on `LocalRunner`, unless its arguments name a runner."""

    # Beam's DaskRunner cannot translate the pipelines of TFDV, tf.Transform and TFMA.
    runs_on_dask = False

    def __init__(self, context: BaseBeamExecutor.Context) -> None:
        # Given any argument, TFX would build a source archive of itself for the workers.
        arguments, context.beam_pipeline_args = context.beam_pipeline_args, []
        super().__init__(context)
        is_dask = (other_runner(arguments or []) or "").lower().endswith("daskrunner")
        self._beam_pipeline_args = (
            [] if is_dask and not self.runs_on_dask else list(arguments or [])
        )

    @property
    def is_local(self) -> bool:
        """Whether the workers share this machine's disk."""
        return not other_runner(self._beam_pipeline_args)

    def beam_pipeline(self) -> beam.Pipeline:
        """Returns a new, empty pipeline."""
        return pipeline_for(self._beam_pipeline_args)

    def _make_beam_pipeline(self) -> beam.Pipeline:
        return self.beam_pipeline()


class StockPusher(pusher.Executor):
    """The stock executor, which knows how to mark a PushedModel artifact."""

    def mark(self, pushed_model: Artifact, destination: str | None) -> None:
        """Records where the model went, or that it went nowhere."""
        if destination:
            self._MarkPushed(pushed_model, destination, destination.rpartition("/")[2])
        else:
            self._MarkNotPushed(pushed_model)


class _Uncompressed(transform.TransformProcessor):
    def _EncodeAndWrite(
        self, schema: object, file_format: str, output_path: str
    ) -> beam.PTransform:
        encode = beam.Map(_serialized, self._RecordBatchToExamplesFn(schema))
        return encode | beam.io.Write(BatchSink(output_path))


def _serialized(batch: Any, encoder: beam.DoFn) -> list[bytes]:
    return [example for _, example in encoder.process(batch)]


def uncompressed_transform_output() -> AbstractContextManager[Any]:
    """Makes the stock Transform write plain TFRecords, which TFX's readers tell by their names.

    Floats barely compress, and gzip would take longer than all the rest of a row's packing.
    """
    return mock.patch.object(transform, "TransformProcessor", _Uncompressed)


def parquet_read_through(
    view: Callable[[pa.RecordBatch, int | None], Iterable[pa.RecordBatch]],
) -> AbstractContextManager[Any]:
    """Makes the stock steps see each batch of Parquet examples through a function.

    It also gets the most rows that the step wants in a batch.
    """
    stock = ParquetTFXIO.BeamSource

    def source(tfxio: ParquetTFXIO, batch_size: int | None = None) -> beam.PTransform:
        return stock(tfxio, batch_size) | "View" >> beam.FlatMap(view, batch_size)

    return mock.patch.object(ParquetTFXIO, "BeamSource", source)
