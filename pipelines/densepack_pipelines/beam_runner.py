"""Runs the pipeline on TFX's `BeamDagRunner`, with a line of progress for each step."""

import time
from typing import ClassVar

from ml_metadata import ListOptions, OrderByField
from ml_metadata.proto import metadata_store_pb2
from tfx.orchestration.beam import beam_dag_runner
from tfx.orchestration.metadata import Metadata
from tfx.orchestration.pipeline import Pipeline

from densepack import compat, progress


class _Step(beam_dag_runner.PipelineNodeAsDoFn):
    # Beam rewrites the exceptions that pass through it, so the first is kept here as it was.
    failures: ClassVar[list[Exception]] = []

    def _run_node(self) -> None:
        start = time.perf_counter()
        try:
            super()._run_node()
        except Exception as error:
            self.failures.append(error)
            raise
        outcome = "cached" if self._was_cached() else f"{time.perf_counter() - start:.1f} s"
        progress.finished(f"{self._node_id:<14}{outcome:>8}")

    def _was_cached(self) -> bool:
        newest = ListOptions(limit=1, order_by=OrderByField.ID, is_asc=False)
        with Metadata(self._mlmd_connection_config) as handle:
            (execution,) = handle.store.get_executions(newest)
        return execution.last_known_state == metadata_store_pb2.Execution.CACHED


class _Runner(beam_dag_runner.BeamDagRunner):
    _PIPELINE_NODE_DO_FN_CLS = _Step


def run(pipeline: Pipeline) -> None:
    """Runs the steps one after the other, and raises what the failing step raised."""
    _Step.failures.clear()
    try:
        with compat.default_runner_in_process():
            _Runner().run(pipeline)
    except Exception:
        if _Step.failures:
            raise _Step.failures[0] from _Step.failures[0].__cause__
        raise
