"""Finds where a series lies far above or below what its model expected."""

from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from densepack.series.runs import Runs

# In standard deviations: an episode must reach the first, and lasts while it is past the second.
_FAR, _STILL_OFF = 3.5, 1.5
_ALONE = 0.5  # One reading by itself counts for less, since errors have long tails.
_MOST_ROUNDS = 24  # After so many horizons, a lasting event is the series' new normal.
_READINGS_A_LEVEL, _MOST_LEVELS = 250, 8
_MEDIAN_TO_SIGMA, _MEAN_TO_SIGMA = 1.4826, 1.2533  # For the absolute values of normal errors.

# Takes `[periods, targets]` readings, and which of them have changed. It returns
# `[periods, targets, n]`: each forecast that rests on those, and then any quantiles, or else NaN.
Expect = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Surprise(NamedTuple):
    """Its places count from the start of the array."""

    target: int
    first: int
    last: int
    score: float  # In standard deviations, and negative if the readings are low.


def surprises(
    readings: np.ndarray,
    expect: Expect,
    shares: tuple[float, ...],
    usual_errors: Sequence[float | None],
    span: int,
    horizon: int,
) -> list[Surprise]:
    """Forecasts again and again, with what was expected in place of surprises and gaps.

    So an event is measured against the days before it, and not against its own beginning.

    Args:
        readings: `[periods, targets]`, with NaN for a gap. The targets may be of several series.
        expect: The model.
        shares: Those of its quantiles.
        usual_errors: Each target's mean absolute error on the eval rows, if that is known.
        span: Over how many readings the evidence adds up.
        horizon: How far ahead the model forecasts.
    """
    expected = expect(readings, np.ones(readings.shape, bool))
    width = _width(readings - expected[:, :, 0], expected, shares, usual_errors)
    # The first forecasts after a long gap rest on no reading, and so prove nothing.
    so_far = np.pad((~np.isnan(readings)).cumsum(axis=0), [(2 * horizon, 0), (0, 0)])
    judged = np.where(so_far[horizon:-horizon] > so_far[: -2 * horizon], readings, np.nan)
    cleaned, spreads = readings, None
    for _ in range(_MOST_ROUNDS):
        alone = np.nan_to_num((judged - expected[:, :, 0]) / width)
        together = _added_up(alone, span)
        # Neighbouring errors go together, so their sums vary more than independent ones would.
        spreads = spreads or [max(1, _sigma(own[own != 0])) for own in together.T]
        scores = _larger(together / spreads, _ALONE * alone)
        replaced = np.isnan(readings) | (np.abs(scores) > _STILL_OFF)
        before, cleaned = cleaned, np.where(replaced, expected[:, :, 0], readings)
        changed = ~np.isnan(cleaned) & ~(np.abs(cleaned - before) <= width / 2)
        if not changed.any():
            break
        again = expect(cleaned, changed)
        expected = np.where(np.isnan(again), expected, again)
    return list(_episodes(scores, alone))


def _width(
    errors: np.ndarray,
    expected: np.ndarray,
    shares: tuple[float, ...],
    usual: Sequence[float | None],
) -> np.ndarray:
    """Returns a standard deviation for each reading: by the errors, or by a wider interval."""
    found = np.stack(list(map(_width_by_level, errors.T, expected[:, :, 0].T, usual)), axis=1)
    sides = [
        (expected[:, :, 1 + place] - expected[:, :, 0]) / NormalDist().inv_cdf(share)
        for place, share in enumerate(shares)
        if abs(share - 0.5) > 0.1
    ]
    # A lopsided interval has made room for the events that training showed.
    found = np.fmax(np.min(sides, axis=0), found) if sides else found
    return np.where(found > 0, found, np.inf)


def _width_by_level(errors: np.ndarray, levels: np.ndarray, usual: float | None) -> np.ndarray:
    """Returns a standard deviation for each reading, from the errors at a like forecast."""
    seen = np.flatnonzero(~np.isnan(errors))
    sizes, count = np.abs(errors[seen]), min(_MOST_LEVELS, len(seen) // _READINGS_A_LEVEL)
    usual = _MEAN_TO_SIGMA * (usual or sizes.sum() / max(1, len(seen)))
    if count < 2:
        return np.full(len(errors), usual)
    groups = np.array_split(np.argsort(levels[seen]), count)
    centres = [levels[seen[group]].mean() for group in groups]
    widths = [_sigma(sizes[group]) for group in groups]
    return np.interp(levels, centres, widths).clip(usual / 3)


def _added_up(scores: np.ndarray, span: int) -> np.ndarray:
    padded = np.pad(scores, [((span - 1) // 2, span // 2), (0, 0)])
    sums = sliding_window_view(padded, span, axis=0).sum(axis=2, dtype=float)
    return sums / np.sqrt(span) * (scores != 0)


def _larger(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.abs(one) > np.abs(other), one, other)


def _episodes(scores: np.ndarray, alone: np.ndarray) -> Iterator[Surprise]:
    """A sum spills over an event's ends, so these are set by the readings' own scores."""
    signs = np.array([1, -1])
    sided = (scores.T[:, None] * signs[:, None]).reshape(-1, len(scores))
    for row, first, last, _ in zip(*Runs.of(sided > _STILL_OFF), strict=True):
        if (peak := sided[row, first : last + 1].max()) >= _FAR:
            target, side = divmod(int(row), len(signs))
            each = signs[side] * alone[first : last + 1, target]
            off = first + np.flatnonzero(each >= min(_STILL_OFF, each.max()))
            yield Surprise(target, int(off[0]), int(off[-1]), float(signs[side] * peak))


def _sigma(errors: np.ndarray) -> float:
    return _MEDIAN_TO_SIGMA * float(np.median(np.abs(errors))) if errors.size else 0
