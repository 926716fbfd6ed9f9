"""Divides rows between training and evaluation, the same way on every run and every worker."""

import hashlib

import numpy as np
import pyarrow as pa

from densepack.artifacts.examples import Rows
from densepack.core import spelling
from densepack.reading.context import map_distinct


def by_hash(values: np.ndarray) -> np.ndarray:
    """Returns a number from 0 to 1 for each row, which depends on its readings alone."""
    values = np.ascontiguousarray(values) + np.float32(0)  # This makes 0 of -0.
    return np.fromiter((_unit(row.data) for row in values), np.float64, len(values))


def by_group(names: pa.Array) -> np.ndarray:
    """Returns a number from 0 to 1 for each row, which depends on its group's name alone."""
    return map_distinct(
        names, lambda n: _unit(spelling.category_name(n).casefold().encode()), float
    )


def divided(rows: Rows, held_out: np.ndarray) -> dict[str, Rows]:
    """Returns the rows of each split that has any."""
    sides = {"train": ~held_out, "eval": held_out}
    return {
        split: rows if side.all() else rows[side] for split, side in sides.items() if side.any()
    }


def _unit(content: bytes | memoryview) -> float:
    return int.from_bytes(hashlib.sha256(content).digest()[:6], "big") / (1 << 48)
