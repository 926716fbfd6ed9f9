"""What the Evaluator leaves beside TFMA's own files: `scores.json` and the eval predictions."""

from typing import ClassVar

import pyarrow as pa
import pyarrow.parquet as pq

from densepack.artifacts.record import Record
from densepack.core import files

PREDICTIONS = "eval_predictions.parquet"

Metrics = dict[str, float | None]  # A metric is None where the eval rows leave it undefined.
Slices = dict[str, dict[str, Metrics]]  # By column and then by value. Each also has `rows`.


class Scores(Record):
    """The candidate's metrics beside its rivals', and what the gate made of them."""

    file_name: ClassVar[str] = "scores.json"

    metrics: Metrics
    guesses: dict[str, Metrics]  # The naive baselines, the best one first.
    baseline: Metrics  # Empty if no served model can be compared.
    slices: Slices
    tables: dict[str, list[list[float]]]  # What the task's plots are drawn from.
    error_by_step: dict[str, list[float | None]] = {}  # Of a forecast, and of each naive baseline.
    limited: bool  # Whether any limit applied.
    failures: list[str]
    warnings: list[str] = []
    notes: list[str] = []


def write_predictions(table: pa.Table, folder: str) -> None:
    """Replaces the eval predictions in a folder."""
    with files.replacing(files.join(folder, PREDICTIONS)) as file:
        pq.write_table(table, file)


def read_predictions(folder: str) -> pa.Table:
    """Reads the eval predictions in a folder."""
    with files.reader(files.join(folder, PREDICTIONS)) as file:
        return pq.ParquetFile(file).read()
