"""Parquet files, read by row group."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from densepack import files
from densepack.errors import InputError
from densepack.reading import cells
from densepack.reading.request import BATCH_CELLS, Batch, Request

PIECE_CELLS = 1 << 23


@contextmanager
def open_parquet(path: str) -> Iterator[pq.ParquetFile]:
    """Opens a file, and reports damage wherever in it that shows."""
    with files.reader(path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 14)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{path}: the Parquet file is truncated or damaged: {error}") from None


def pieces(path: str, request: Request) -> list["ParquetPiece"]:
    """Divides the row groups among pieces of a useful size."""
    with open_parquet(path) as file:
        header = file.schema_arrow.names
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    stored = {name: header[index] for name, index in request.locate(header, path).items()}
    if not sum(sizes):
        raise InputError(f"{path} holds no rows")
    found, first_group, first_row, rows = [], 0, 0, 0
    for group, size in enumerate(sizes, start=1):
        rows += size
        if rows * len(stored) >= PIECE_CELLS or group == len(sizes):
            found.append(ParquetPiece(path, request, stored, range(first_group, group), first_row))
            first_group, first_row, rows = group, first_row + rows, 0
    return found


@dataclass(frozen=True)
class ParquetPiece:
    """Some row groups of a file."""

    path: str
    request: Request
    stored: dict[str, str]  # each column's name as the file spells it
    groups: range
    first_row: int

    def batches(self) -> Iterator[Batch]:
        """Yields the rows, a bounded number at a time."""
        before = self.first_row

        def place(row: int) -> str:
            return f"{self.path}, row {before + row + 1}"

        size = max(1, BATCH_CELLS // len(self.stored))
        with open_parquet(self.path) as file:
            for batch in file.iter_batches(size, list(self.groups), list(self.stored.values())):
                columns = {name: batch.column(stored) for name, stored in self.stored.items()}
                yield cells.to_batch(columns, self.request, self.request.format.decimal, place)
                before += batch.num_rows
