"""Divides rows between training, validation and evaluation, the same way on every run and worker.

Each row has a split key: its time, its place, or a hash of its readings or of its group. The rows
with the highest keys are the eval rows, and those with the next highest are the validation rows.
"""

import hashlib

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.core import spelling
from densepack.core.timeline import Timeline
from densepack.reading.cells import map_distinct


def by_hash(values: np.ndarray) -> np.ndarray:
    """Returns a number from 0 to 1 for each row, which depends on its readings alone."""
    values = np.ascontiguousarray(values) + np.float32(0)  # This makes 0 of -0.
    return np.fromiter((_unit(row.data) for row in values), np.float64, len(values))


def by_group(names: pa.Array) -> np.ndarray:
    """Returns a number from 0 to 1 for each row, which depends on its group's name alone."""
    return map_distinct(
        names, lambda n: _unit(spelling.category_name(n).casefold().encode()), float
    )


def validation(keys: np.ndarray, share: float, horizon: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Returns which training rows to fit on, and about that share of them to validate on.

    Rows with one key stay together, so either side may be empty. For a forecast, the windows whose
    targets reach in among the validation windows' are on neither side.
    """
    cutoff = Timeline.of(keys).cutoff(share)
    return keys + max(0, horizon - 1) < cutoff, keys >= cutoff


def divided(rows: Rows, cutoff: float, by: str) -> dict[str, Rows]:
    """Returns the rows of each split that has any. They come with their float64 split keys."""
    keys = rows.columns.pop(examples.SPLIT_KEY)
    if by != "hash":
        rows.columns[examples.SPLIT_KEY] = keys.view(np.int64)
    sides = {"train": keys < cutoff, "eval": keys >= cutoff}
    return {
        split: rows if side.all() else rows[side] for split, side in sides.items() if side.any()
    }


def _unit(content: bytes | memoryview) -> float:
    return int.from_bytes(hashlib.sha256(content).digest()[:6], "big") / (1 << 48)
