"""Rows out of an Examples artifact, whether densepack's ExampleGen wrote it or another one."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack.artifacts import blocks, examples
from densepack.artifacts.examples import Rows, RowSample
from densepack.artifacts.layout import SideInput
from densepack.core import files, gaps
from densepack.core.names import fold
from densepack.job.resolved import Job
from densepack.reading import lists
from densepack.reading.cells import Converter, map_distinct
from densepack.reading.formats import tfrecord
from densepack.reading.request import Batch, Request

_BATCH_ROWS = 1000


def readings(batch: pa.RecordBatch, names: Sequence[str]) -> np.ndarray:
    """Returns float32 `[rows, names]`, with NaN for an absent value."""
    if (whole := examples.whole_row(names)) in batch.schema.names:
        return batch.column(whole).flatten().to_numpy().reshape(-1, len(names))
    return _converted(batch, Request(numbers=tuple(names))).numbers.astype(np.float32)


def rows_of(batch: pa.RecordBatch, job: Job, others: Sequence[SideInput] = ()) -> Rows:
    """Returns the rows that have a label. The arguments are those of `every_row_of`."""
    rows = every_row_of(batch, job, others)
    labels = job.task.label_features(job.data)
    if job.task.has_classes:
        return rows[rows.columns[labels[0]] != ""]
    return rows[job.task.labelled(rows.numbers(labels))]


def every_row_of(batch: pa.RecordBatch, job: Job, others: Sequence[SideInput] = ()) -> Rows:
    """Returns a batch as rows. Text and numbers are told apart by their stored type.

    Args:
        batch: Some rows as TFX reads them, with a list in each cell.
        job: The job.
        others: Models' inputs to give beside the label, the ids, the side features and the slices.
    """
    data, task = job.data, job.task
    labels = task.label_features(data)
    declared = set(map(fold, (*data.ids, *data.side_features)))
    undeclared = [side for side in others if fold(side.column) not in declared]
    numbers = (*data.features_of("number"), *(s.column for s in undeclared if not s.is_text))
    private = (n for n in batch.schema.names if n.startswith(examples.PRIVATE))
    wanted = (*labels, *data.ids, *data.side_features, *job.slice_columns.values())
    columns = {}
    names = {*wanted, *private, *(side.column for side in undeclared)}
    for name in names - {examples.whole_row(job.spec.names)}:
        as_numbers = name in numbers or (name in labels and not task.has_classes)
        columns[name] = _column(batch, name, as_numbers)
    rows = Rows(gaps.as_nan(readings(batch, job.spec.names), data.missing_numbers), columns)
    if task.has_classes:
        cells = pa.array(columns[labels[0]].astype(str))
        columns[labels[0]] = map_distinct(cells, data.class_name)
    for name in labels if task.label_in_units else ():
        columns[name] = gaps.as_nan(columns[name], data.missing_numbers)
    return rows


def batches(artifact: str, split: str, most_files: int | None = None) -> Iterator[pa.RecordBatch]:
    """Yields a split's rows: all of them, or those of some files that are spread over it."""
    paths = [
        path for path, file in files.under(examples.folder(artifact, split)).items() if file.size
    ]
    for path in paths[:: -(-len(paths) // most_files) if most_files else 1]:
        if path.endswith(".parquet"):
            yield from in_parquet(path)
        else:
            yield from tfrecord.decoded(path, _BATCH_ROWS)


def in_parquet(path: str, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Yields one file's rows. Those of a forecast are its windows, however they are stored."""
    with files.reader(path) as file:
        for batch in pq.ParquetFile(file).iter_batches(1 << 16, columns=columns):
            yield from blocks.as_windows(batch)


def sample(
    artifact: str, split: str, job: Job, most: int, others: Sequence[SideInput] = ()
) -> Rows:
    """Returns at most so many rows, spread over a split."""
    found = RowSample(most)
    for batch in batches(artifact, split, most_files=8):
        found += RowSample.of(rows_of(batch, job, others), most)
    assert found.rows is not None
    return found.rows


def _column(batch: pa.RecordBatch, name: str, as_numbers: bool) -> np.ndarray:
    if name in batch.schema.names and not pa.types.is_null(batch.column(name).type):
        items, lengths = lists.items(batch.column(name))
        if pa.types.is_floating(items.type) and lengths.min(initial=2) > 1:
            return items.to_numpy().reshape(len(lengths), -1)
        if name.startswith(examples.PRIVATE):
            return items.to_numpy()
    if as_numbers:
        return _converted(batch, Request(numbers=(name,))).numbers[:, 0].astype(np.float32)
    return map_distinct(_converted(batch, Request(texts=(name,))).texts[name], str)


def _converted(batch: pa.RecordBatch, request: Request) -> Batch:
    stored = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = {name: stored.get(name, pa.nulls(batch.num_rows)) for name in request.names}
    return Converter(request)(columns, batch.num_rows, lambda _: "the examples").checked()
