"""Parquet files, read by row group."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.parquet as pq

from densepack.core import files
from densepack.core.errors import InputError
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table, as_text
from densepack.reading.heading import ROW_NAME, Heading
from densepack.reading.request import BATCH_CELLS, Batch, EmptyFile, Request, numbered

RANGE_CELLS = 1 << 23


@contextmanager
def _opened(path: str) -> Iterator[pq.ParquetFile]:
    """Opens a file, and reports damage wherever in it that shows."""
    with files.reader(path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 14)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{path}: the Parquet file is truncated or damaged: {error}") from None


class ParquetTable(Table):
    """A Parquet file."""

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        with _opened(path) as file:
            self._stored = file.schema_arrow.names
            self._sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
        if not sum(self._sizes):
            raise EmptyFile(f"{path} holds no rows")
        self.heading = Heading(ROW_NAME if n == "__index_level_0__" else n for n in self._stored)

    @staticmethod
    def recognises(start: bytes) -> bool:
        return start.startswith(b"PAR1")

    @cached_property
    def _first_rows(self) -> pa.RecordBatch:
        with _opened(self.path) as file:
            return next(file.iter_batches(PREVIEW_ROWS))

    def preview(self, column: int) -> list[str]:
        return as_text(self._first_rows.column(column))

    def ranges(self, request: Request) -> list["RowGroups"]:
        stored = {n: self._stored[i] for n, i in self.heading.locate(request, self.path).items()}
        found, first_group, first_row, rows = [], 0, 0, 0
        for group, size in enumerate(self._sizes, start=1):
            rows += size
            if rows * len(request.names) >= RANGE_CELLS or group == len(self._sizes):
                found.append(RowGroups(self.path, stored, range(first_group, group), first_row))
                first_group, first_row, rows = group, first_row + rows, 0
        return found


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a file."""

    path: str
    stored: dict[str, str]  # Each column's name as the file spells it.
    groups: range
    first_row: int

    def batches(self, convert: Converter) -> Iterator[Batch]:
        before, size = self.first_row, max(1, BATCH_CELLS // len(convert.request.names))
        with _opened(self.path) as file:
            # Spark's old type of time holds UTC, although it names no zone.
            old = {column.path for column in file.schema if column.physical_type == "INT96"}
            instants = {n for n, s in self.stored.items() if s in old and convert.request.has_zone}
            for batch in file.iter_batches(size, list(self.groups), list({*self.stored.values()})):
                columns = {name: batch.column(stored) for name, stored in self.stored.items()}
                for name in columns.keys() & instants:
                    columns[name] = columns[name].cast(pa.timestamp("ns", "UTC"))
                yield convert(
                    columns, batch.num_rows, partial(numbered, f"{self.path}, row", before)
                )
                before += batch.num_rows
