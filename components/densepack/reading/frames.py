"""Data in memory, such as a pandas DataFrame, read exactly as any other data is."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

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

_PLAIN = frozenset(map(np.dtype, ("float32", "float64", "int32", "int64")))


class MemoryTable(Table):
    """Named columns. `path` is what messages call them."""

    def __init__(self, path: str, names: Iterable[str], columns: list[pa.Array]) -> None:
        self.path, self.heading, self.columns = path, Heading(names), columns

    def preview(self, column: int) -> list[str]:
        return as_text(self.columns[column][:PREVIEW_ROWS])

    def ranges(self, request: Request) -> list["_Columns"]:
        places = self.heading.locate(request, self.path)
        columns = {name: self.columns[place] for name, place in places.items()}
        return [_Columns(self.path, columns, len(self.columns[0]))]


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
            _arrays(frame),
        )

    def write(self, path: str) -> None:
        """Saves it as Parquet."""
        with files.replacing(path) as file:
            table = pa.table(self.columns, list(self.heading.names))
            pq.write_table(table, file, row_group_size=max(1, (1 << 22) // len(self.columns)))


@dataclass
class _Columns:
    path: str
    columns: dict[str, pa.Array]
    rows: int
    first: Batch | None = None  # It is read several times, so no reader may change it.

    def batches(self, convert: Converter) -> Iterator[Batch]:
        size = max(1, BATCH_CELLS // len(convert.request.names))

        def batch(before: int) -> Batch:
            columns, rows = self.columns, min(size, self.rows - before)
            if rows < self.rows:
                columns = {name: cells.slice(before, rows) for name, cells in columns.items()}
            return convert(columns, rows, partial(numbered, f"{self.path}, row", before))

        self.first = batch(0) if self.first is None else self.first
        return itertools.chain([self.first], map(batch, range(size, self.rows, size)))


def _arrays(frame: pd.DataFrame) -> list[pa.Array]:
    """Takes neighbouring columns of plain numbers out together, since pandas is slow with one."""
    arrays = list[pa.Array]()
    for kind, run in itertools.groupby(frame.dtypes.tolist()):
        part = frame.iloc[:, len(arrays) : len(arrays) + len(list(run))]
        if kind in _PLAIN:
            arrays += (pa.array(cells, from_pandas=True) for cells in part.to_numpy().T)
        else:
            arrays += (_array(column) for _, column in part.items())
    return arrays


def _array(column: pd.Series) -> pa.Array:
    """Arrow takes no sparse column or interval, so these become plain ones first."""
    if isinstance(column.dtype, pd.SparseDtype | pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder("="))
    if isinstance(column.dtype, pd.IntervalDtype | pd.PeriodDtype):
        return _spelled(column, column.isna())
    return as_array(column)


def as_array(cells: pd.Series | list[Any]) -> pa.Array:
    """Returns cells in their own type or, if Arrow cannot convert and store that, as text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):  # Numbers may be among words.
        found = pa.array(cells, from_pandas=True)
        if pa.types.is_float16(found.type):
            return pa.array(np.float32(found.to_pandas()), from_pandas=True)
        if not pa.types.is_struct(found.type):
            return found
    return _spelled(cells, pd.Series(cells, dtype=object).isna())


def _spelled(cells: Iterable[Any], blanks: Iterable[bool]) -> pa.Array:
    pairs = zip(cells, blanks, strict=True)
    texts = [None if blank else str(cell).encode(errors="replace") for cell, blank in pairs]
    return pa.array(texts, pa.string())
