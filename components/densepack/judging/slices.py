"""The groups of eval rows that get metrics of their own."""

import functools
from collections.abc import Callable, Iterator
from datetime import date

import numpy as np
import pyarrow as pa

from densepack.artifacts.examples import Rows
from densepack.core.names import fold
from densepack.job.resolved import Job
from densepack.reading.cells import map_distinct
from densepack.tasks.base import Columns

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PARTS = {  # Each takes ISO text.
    "weekday": lambda time: _WEEKDAYS[date.fromisoformat(time[:10]).weekday()],
    "hour": lambda time: str(int(time[11:13] or 0)),
    "month": lambda time: str(int(time[5:7])),
    "year": lambda time: time[:4],
}

SliceKey = tuple[tuple[str, str], ...]


def values(rows: Rows, job: Job) -> Columns:
    """Returns each row's value, as text, for each of `evaluation.slices`."""
    found = {}
    for name, column in job.slice_columns.items():
        texts = pa.array(rows.columns[column], from_pandas=True).cast(pa.string()).fill_null("")
        part = _PARTS[fold(name)] if fold(name) != fold(column) else str
        found[name] = map_distinct(texts, functools.partial(_unless_blank, part))
    return found


def _unless_blank(part: Callable[[str], str], text: str) -> str:
    return text and part(text)


def groups(by_name: Columns) -> Iterator[tuple[SliceKey, slice | np.ndarray]]:
    """Yields TFMA's key and the rows of the whole, and then of each slice."""
    yield (), slice(None)
    for name, cells in by_name.items():
        encoded = pa.array(cells, pa.string()).dictionary_encode()
        codes = encoded.indices.to_numpy()
        rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        for value, chosen in zip(encoded.dictionary.to_pylist(), rows, strict=True):
            yield ((name, value),), chosen
