"""The Examples artifact: Parquet with a list column for each feature, and NaN for a gap."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack import compat, files
from densepack.columns import MAX_TRACED_COLUMNS, WHOLE_ROW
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
    columns = list(map(pa.array, part.numbers.T))
    if part.classes is not None:
        columns.append(pa.array(part.classes, pa.large_binary()))
    offsets = pa.array(np.arange(len(part.numbers) + 1))
    lists = (pa.LargeListArray.from_arrays(offsets, column) for column in columns)
    table = dict(zip(data.names + data.labels, lists, strict=True))
    if (width := len(data.names)) > MAX_TRACED_COLUMNS:
        starts, cells = offsets.to_numpy() * width, part.numbers[:, :width].ravel()
        table[WHOLE_ROW] = pa.LargeListArray.from_arrays(starts, cells)
    with files.writer(path) as file:
        pq.write_table(
            pa.table(table),
            file,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            **compat.PARQUET_OPTIONS,
        )


def matrix(rows: pa.RecordBatch | pa.Table, names: Sequence[str]) -> np.ndarray:
    """Returns float32 `[rows, names]` with NaN for a gap."""
    return np.stack([_cells(rows, name).to_numpy() for name in names], axis=1)


def classes(rows: pa.RecordBatch | pa.Table, label: str) -> np.ndarray:
    """Returns each row's class name."""
    return _cells(rows, label).cast(pa.large_string()).to_numpy(zero_copy_only=False)


def _cells(rows: pa.RecordBatch | pa.Table, name: str) -> pa.Array:
    column = rows.column(name)
    return (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).flatten()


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
