"""Writes predictions as CSV or as Parquet."""

import itertools
import os
import re
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack.core import files, spelling
from densepack.reading.cells import map_distinct
from densepack.tasks.base import Columns

# What marks the gaps that `fill` has closed: the end of a series' column, and a table's last one.
FILLED, FILLED_COLUMNS = "_filled", "filled_columns"
_ENDS_A_CELL = re.compile(r'[",;\t\r\n]')


def write(parts: Iterable[Columns], path: str | BinaryIO) -> None:
    """Writes in the form that the name asks for. `destination.check` says whether it may.

    A file is replaced only once all is written. A pipe or a device is written to, and
    a stream that is open already gets CSV.
    """
    if not isinstance(path, str):
        _write_csv(parts, path)
        return path.flush()
    is_special = os.path.exists(path) and not os.path.isfile(path)
    with files.writer(path) if is_special else files.replacing(files.real(path)) as file:
        (_write_parquet if path.lower().endswith((".parquet", ".pq")) else _write_csv)(parts, file)


def _write_csv(parts: Iterable[Columns], file: BinaryIO) -> None:
    """Writes a header and the lines. NaN is an empty cell."""
    for number, columns in enumerate(parts):
        header = [] if number else [map(_as_cell, columns)]
        rows = zip(*map(_cells, columns.values()), strict=True)
        lines = map(",".join, itertools.chain(header, rows))
        file.write("".join(f"{line}\n" for line in lines).encode())


def _write_parquet(parts: Iterable[Columns], file: BinaryIO) -> None:
    """Writes a row group for each part."""
    tables = map(pa.table, parts)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype == object:
        return map_distinct(pa.array(column, pa.string()), _as_cell).tolist()
    return (
        pa.array(column, from_pandas=True).cast(pa.string()).fill_null("").to_numpy(False).tolist()
    )


def _as_cell(text: str) -> str:
    """Keeps a spreadsheet from taking text for a formula. Numbers such as -1 are left alone.

    The `csv` module would not quote a carriage return in a file whose lines end with a line feed,
    nor the separators of other countries' spreadsheets.
    """
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not spelling.is_number(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _ENDS_A_CELL.search(text) else text
