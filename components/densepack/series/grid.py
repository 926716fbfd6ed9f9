"""Reads the step and the phase of a grid off some times."""

import numpy as np

from densepack.core.durations import HOUR, MINUTE, SECOND
from densepack.core.errors import InputError
from densepack.series.axis import TOLERANCE

USUAL_STEPS = np.array(
    [*(unit * n for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 6, 10, 15, 20, 30))]
    + [HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)


def step_of(series: np.ndarray, times: np.ndarray) -> int:
    """Returns the milliseconds between the readings of a series, where that is plain."""
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if lengths.size:
        # A sample of shuffled lines holds as many gaps of two or three steps as of one.
        shortest = int(lengths[counts * 4 >= counts.max()][0])
        if counts[lengths % shortest == 0].sum() >= 0.9 * counts.sum():
            return shortest
        ratios = lengths[:, None] / USUAL_STEPS
        single = counts @ (np.abs(ratios - 1) < 0.1) / counts.sum()
        whole = counts @ (np.abs(ratios - ratios.round().clip(1)) < 0.2) / counts.sum()
        if (merit := single * (whole > 0.9)).max() > 0.01:
            return int(USUAL_STEPS[merit.argmax()])
    raise InputError(
        "the times show no fixed step between readings; set data.series.every, such as 5min. "
        "Months and years, whose lengths vary, cannot be a step"
    )


def phase_of(times: np.ndarray, step: int) -> int:
    """Returns how long after a whole multiple of the step the readings come."""
    phases, counts = np.unique(times % step, return_counts=True)
    if not counts.size:
        return 0
    turns = counts @ np.exp(2j * np.pi * phases / step)
    centre = np.angle(turns) / (2 * np.pi) * step
    # Stamps that wander, or that are all a few seconds late, mean the round time.
    if abs(centre) <= step * (0.05 if counts.size == 1 else TOLERANCE / 2):
        return 0
    return int(phases[counts.argmax()] if counts.max() * 2 > counts.sum() else centre % step)
