"""Data in memory, such as a pandas DataFrame, read exactly as any other data is."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from densepack.core import files
from densepack.core.errors import InputError
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table, as_text
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, Request, numbered
from densepack.settings.data import Data


class MemoryTable(Table):
    """Named columns. `path` is what messages call them."""

    def __init__(self, path: str, names: Iterable[str], columns: list[pa.Array]) -> None:
        self.path, self.heading, self.columns = path, Heading(names), columns

    def preview(self, column: int) -> list[str]:
        return as_text(self.columns[column][:PREVIEW_ROWS])

    def ranges(self, request: Request) -> list["_Columns"]:
        places = self.heading.locate(request, self.path)
        return [_Columns(self.path, pa.table({n: self.columns[i] for n, i in places.items()}))]


class FrameTable(MemoryTable):
    """The columns and a named index. An index of times stands in for the series' time."""

    def __init__(self, frame: pd.DataFrame, data: Data | None) -> None:
        if not isinstance(frame, pd.DataFrame):
            kind = type(frame).__name__
            raise InputError(f"the data must be a pandas DataFrame or a path, not {kind}")
        if frame.empty:
            raise InputError("the DataFrame holds no rows")
        time = data.series.time[:1] if data and data.series else ()
        if time and isinstance(frame.index, pd.DatetimeIndex) and not frame.index.name:
            frame = frame.rename_axis(time[0])
        levels = [n for n in frame.index.names if n is not None and n not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        names = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
        super().__init__(
            "the DataFrame",
            ("_".join(str(p) for p in parts if p != "") for parts in names),
            [_array(column) for _, column in frame.items()],
        )

    def write(self, path: str) -> None:
        """Saves it as Parquet."""
        with files.replacing(path) as file:
            table = pa.table(self.columns, list(self.heading.names))
            pq.write_table(table, file, row_group_size=max(1, (1 << 22) // len(self.columns)))


@dataclass(frozen=True)
class _Columns:
    path: str
    table: pa.Table

    def batches(self, convert: Converter) -> Iterator[Batch]:
        size = max(1, BATCH_CELLS // len(convert.request.names))
        for before in range(0, len(self.table), size):
            part = self.table[before : before + size]
            columns = dict(zip(part.column_names, part.columns, strict=True))
            yield convert(columns, len(part), partial(numbered, f"{self.path}, row", before))


def _array(column: pd.Series) -> pa.Array:
    """Arrow takes no sparse column, half float or interval, so these become plain ones first."""
    if isinstance(column.dtype, pd.SparseDtype | pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    column = column.astype(np.float32) if column.dtype == np.float16 else column
    if not isinstance(column.dtype, pd.IntervalDtype | pd.PeriodDtype):
        with suppress(pa.ArrowException):  # A column may mix numbers with words.
            return pa.array(column, from_pandas=True)
    return pa.array(column.astype(str).where(column.notna(), None), from_pandas=True)
