"""The groups of eval rows that get metrics of their own."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from densepack import framings
from densepack.artifacts.examples import Rows
from densepack.core.names import fold
from densepack.core.series_names import ALL
from densepack.job.resolved import Job
from densepack.reading.cells import map_distinct
from densepack.tasks.base import Columns

LEVEL = "level"  # The slice that a job with totals always has.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PARTS = {  # Each takes ISO text.
    "weekday": lambda time: _WEEKDAYS[date.fromisoformat(time[:10]).weekday()],
    "hour": lambda time: str(int(time[11:13] or 0)),
    "month": lambda time: str(int(time[5:7])),
    "year": lambda time: time[:4],
}

SliceKey = tuple[tuple[str, str], ...]


def titles(job: Job) -> list[str]:
    """Returns what every slice is called."""
    return [*dict.fromkeys([*[LEVEL] * job.has_totals, *job.slice_columns]), *job.slices_ahead]


def values(rows: Rows, job: Job) -> Columns:
    """Returns each row's value, as text, for each of `evaluation.slices`."""
    found = {LEVEL: _levels(rows, job.data.ids)} if job.has_totals else {}
    for name, column in job.slice_columns.items():
        texts = pa.array(rows.columns[column], from_pandas=True).cast(pa.string()).fill_null("")
        part = _PARTS[fold(name)] if fold(name) != fold(column) else str
        found[name] = map_distinct(texts, functools.partial(_unless_blank, part))
    return found


def _levels(rows: Rows, keys: Sequence[str]) -> np.ndarray:
    """Names each row's level by the columns that it is not summed over."""
    kept = np.stack([rows.columns[name] != ALL for name in keys], axis=1)
    levels, which = np.unique(kept, axis=0, return_inverse=True)
    names = [", ".join(itertools.compress(keys, level)) or ALL for level in levels]
    return np.array(names, object)[which.ravel()]


def _unless_blank(part: Callable[[str], str], text: str) -> str:
    return text and part(text)


def values_ahead(rows: Rows, job: Job) -> Columns:
    """Returns the value at each step of each window in turn, for each of `slices_ahead`."""
    found, spec = {}, job.window
    for title, name in job.slices_ahead.items():
        assert spec
        if not (channels := job.channels_named(name)):
            times = pa.array(framings.of(job).index(rows)["time"], pa.string())
            found[title] = map_distinct(times, _PARTS[fold(name)])
            continue
        known = spec.known_ahead(rows.values, channels)
        if "=" in channels[0]:
            names = np.array(["", *(channel.partition("=")[2] for channel in channels)], object)
            found[title] = names[(known.argmax(axis=1) + 1) * (known > 0).any(axis=1)].ravel()
        else:
            numbers = pa.array(known.ravel(), from_pandas=True)
            found[title] = numbers.cast(pa.string()).fill_null("").to_numpy(False)
    return found


def groups(
    by_row: Columns, by_step: Columns, truth: np.ndarray
) -> Iterator[tuple[SliceKey, slice | np.ndarray, np.ndarray]]:
    """Yields TFMA's key, the rows and their truth: of the whole, and then of each slice.

    In a slice by step, the truth of a window's other steps is a gap.
    """
    yield (), slice(None), truth
    for key, rows in _places(by_row):
        yield key, rows, truth[rows]
    for key, steps in _places(by_step):
        rows, where = np.unique(steps // truth.shape[1], return_inverse=True)
        own = np.full_like(truth[rows], np.nan)
        own[where, steps % truth.shape[1]] = truth.reshape(-1, truth.shape[2])[steps]
        yield key, rows, own


def _places(by_name: Columns) -> Iterator[tuple[SliceKey, np.ndarray]]:
    for name, cells in by_name.items():
        encoded = pa.array(cells, pa.string()).dictionary_encode()
        codes = encoded.indices.to_numpy()
        places = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        for value, chosen in zip(encoded.dictionary.to_pylist(), places, strict=True):
            yield ((name, value),), chosen
