"""The Examples artifact: Parquet with a list column for each feature, and null for a gap."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack import compat, files
from densepack.reading.split import Part
from densepack.reading.tally import Census
from densepack.recipe import Data

CENSUS = "census.json"


def folder(examples: str, split: str) -> str:
    """Returns where TFX expects a split's files."""
    return files.join(examples, f"Split-{split}")


def census(examples: str) -> Census:
    """Reads what the ingest counted."""
    return Census.model_validate_json(files.read(files.join(examples, CENSUS)))


def write(part: Part, data: Data, path: str) -> None:
    """Writes rows as one file of one row group."""
    present = ~np.isnan(part.numbers.T)
    offsets = np.zeros((len(present), len(part.numbers) + 1), np.int64)
    np.cumsum(present, axis=1, out=offsets[:, 1:])
    validity = np.packbits(present, axis=1, bitorder="little")
    kind = pa.large_list(pa.float32())
    columns = [
        pa.Array.from_buffers(
            kind,
            len(values),
            [pa.py_buffer(valid), pa.py_buffer(starts)],
            children=[pa.array(values[observed])],
        )
        for values, observed, valid, starts in zip(
            part.numbers.T, present, np.ascontiguousarray(validity), offsets, strict=True
        )
    ]
    if part.classes is not None:
        names = pa.array(part.classes, pa.large_binary())
        columns.append(pa.LargeListArray.from_arrays(np.arange(len(names) + 1), names))
    with files.writer(path) as file:
        pq.write_table(
            pa.Table.from_arrays(columns, data.names + data.labels),
            file,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            **compat.PARQUET_OPTIONS,
        )


def matrix(rows: pa.RecordBatch | pa.Table, names: Sequence[str]) -> np.ndarray:
    """Returns float32 `[rows, names]` with NaN for a gap."""
    values = np.full((len(names), rows.num_rows), np.nan, np.float32)
    for slot, name in enumerate(names):
        column = _column(rows, name)
        values[slot, np.diff(column.offsets.to_numpy()) > 0] = column.flatten().to_numpy()
    return np.ascontiguousarray(values.T)


def classes(rows: pa.RecordBatch | pa.Table, label: str) -> np.ndarray:
    """Returns each row's class name."""
    return _column(rows, label).flatten().cast(pa.large_string()).to_numpy(zero_copy_only=False)


def _column(rows: pa.RecordBatch | pa.Table, name: str) -> pa.Array:
    column = rows.column(name)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def sample(examples: str, split: str, rows: int) -> pa.Table:
    """Returns at most about so many rows, spread evenly over a split."""
    paths = list(files.under(folder(examples, split)))
    paths = paths[:: -(-len(paths) // 4)]
    tables = []
    for path in paths:
        with files.reader(path) as file:
            table = pq.ParquetFile(file).read()
        count = min(table.num_rows, -(-rows // len(paths)))
        tables.append(table.take(np.linspace(0, table.num_rows - 1, count).astype(int)))
    return pa.concat_tables(tables)
