"""Runs the pipeline on TFX's `BeamDagRunner`, with a line of progress for each step."""

import time
from collections.abc import Callable

from tfx.orchestration.pipeline import Pipeline

from densepack._upstream import dag_runner, tfx_files
from densepack.core import files, progress
from densepack_pipelines.runners.metadata import Metadata


class _Damaged(Exception):
    """The cache offered an artifact whose files are not those that its step wrote."""


def run(build: Callable[[], Pipeline], metadata: Metadata) -> None:
    """Runs the steps one after the other, and raises what the failing step raised."""
    tfx_files.without_folders_on_buckets(files.delete, files.delete_tree)
    told = set[str]()

    def watched(name: str, run_step: Callable[[], None]) -> None:
        start = time.perf_counter()
        run_step()
        cached = metadata.outputs_if_cached()
        if cached and metadata.discard_damaged(cached):
            progress.finished(f"{name}'s cached output is damaged, and is made again")
            raise _Damaged
        if name not in told and name not in ("Verdict", "DataReport", "DataGate"):
            progress.step(name, None if cached else time.perf_counter() - start)
        told.add(name)

    while True:
        try:
            return dag_runner.run(build(), watched)
        except _Damaged:
            continue
