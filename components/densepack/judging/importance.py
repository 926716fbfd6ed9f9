"""Which readings and side features matter: how much the error grows when each is shuffled."""

import itertools

import numpy as np

from densepack.artifacts.examples import Rows
from densepack.artifacts.layout import Layout
from densepack.core.names import clock_seconds
from densepack.serving.predictor import Predictor

_BLOCKS = 24
_MOST_CHANNELS = 12
_MOST_SIDE_FEATURES = 30


def rows_needed(layout: Layout) -> int:
    """Returns how many eval rows give a clear picture at a small cost."""
    return int(np.clip((1 << 16) // layout.row_cost, 100, 1000))


def measure(
    predictor: Predictor, rows: Rows, positions: list[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """Returns the rise in the mean error for each block of the row, and for each other input.

    Neighbouring readings stand in for one another, so they are shuffled together: an hour at a
    time if `positions`, their names, are times of day.
    """
    task, spec = predictor.task, predictor.layout.pack
    truth, order = task.truth(rows), np.random.default_rng(0).permutation(len(rows))

    def error(changed: Rows) -> float:
        errors = task.errors(truth, predictor(changed))
        return float(np.nansum(errors) / max(1, (~np.isnan(errors)).sum()))

    def with_shuffled(channels: int | slice, places: slice) -> Rows:
        values = rows.values.reshape(len(rows), spec.depth, spec.length).copy()
        values[:, channels, places] = values[order][:, channels, places]
        return Rows(values.reshape(len(rows), -1), rows.columns)

    usual = error(rows)
    blocks = {}
    for start, end in itertools.pairwise(_edges(positions)):
        name = " to ".join(dict.fromkeys([positions[start], positions[end - 1]]))
        blocks[name] = error(with_shuffled(slice(None), slice(start, end))) - usual
    others = {
        name: error(with_shuffled(channel, slice(None))) - usual
        for channel, name in enumerate(spec.channels if 1 < spec.depth <= _MOST_CHANNELS else ())
    }
    for side in predictor.layout.inputs[:_MOST_SIDE_FEATURES]:
        shuffled = rows.columns | {side.column: rows.columns[side.column][order]}
        others[side.column] = error(Rows(rows.values, shuffled)) - usual
    return blocks, others


def _edges(positions: list[str]) -> list[int]:
    seconds = [clock_seconds(name) for name in positions]
    hours = [time // 3600 for time in seconds if time is not None]
    starts = np.flatnonzero(np.diff(hours, prepend=-1)).tolist()
    if len(hours) == len(positions) and 6 <= len(starts) <= _BLOCKS + 1:
        return [*starts, len(positions)]
    return np.unique(np.linspace(0, len(positions), _BLOCKS + 1).round().astype(int)).tolist()
