"""Writes predictions as CSV or as Parquet."""

import csv
import io
import os
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack.core import files, spelling
from densepack.core.errors import InputError
from densepack.reading.cells import map_distinct
from densepack.tasks.base import Columns


def write(parts: Iterable[Columns], path: str | BinaryIO, inputs: Iterable[str]) -> None:
    """Writes in the form that the name asks for, unless that is the name of one of the inputs.

    A file is replaced only once all is written. A pipe or a device is written to, and
    a stream that is open already gets CSV.
    """
    if not isinstance(path, str):
        _write_csv(parts, path)
        return path.flush()
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise InputError(f"--out {path} is one of the data files; choose another name")
    is_special = os.path.exists(path) and not os.path.isfile(path)
    real = path if files.is_url(path) else os.path.realpath(path)
    with files.writer(path) if is_special else files.replacing(real) as file:
        (_write_parquet if path.lower().endswith((".parquet", ".pq")) else _write_csv)(parts, file)


def _write_csv(parts: Iterable[Columns], file: BinaryIO) -> None:
    """Writes a header and the lines. NaN is an empty cell."""
    for number, columns in enumerate(parts):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([] if number else [map(as_text, columns)])
        writer.writerows(zip(*map(_cells, columns.values()), strict=True))
        file.write(text.getvalue().encode())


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
        return map_distinct(pa.array(column, pa.string()), as_text).tolist()
    return (
        pa.array(column, from_pandas=True).cast(pa.string()).fill_null("").to_numpy(False).tolist()
    )


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking text for a formula. Numbers such as -1 are left alone."""
    formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not spelling.is_number(cell)
    return f"'{cell}" if formula else cell
