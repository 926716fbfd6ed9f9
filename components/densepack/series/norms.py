"""Measures how one value of one series usually behaves, leaving out what seems to be broken."""

from typing import Any

import numpy as np

from densepack.artifacts.health import Norm
from densepack.core.quantiles import quantile
from densepack.series.faults import stuck_runs
from densepack.series.runs import Runs
from densepack.series.timescale import Timescale

Numbers = Any  # An array, or one number.


def norm_of(values: np.ndarray, scale: Timescale) -> Norm:
    """Takes a series that has at least one reading."""
    rank = 3 + len(values) // (30 * scale.block)  # So many of the longest may be faults.
    row = values[None]
    equal = Runs.of_equal(row)
    seldom_changes = len(equal.lengths) <= max(rank, 8 * (equal.lengths >= scale.least).sum())
    run = _usual_length(equal, 0 if seldom_changes else rank, scale)
    is_stuck = stuck_runs(row, np.array([run]), scale).cover(row.shape)[0]
    sound = np.where(is_stuck, np.nan, values.astype(np.float64))
    starts, levels, spreads = scale.blocks(sound)
    if odd := _odd_blocks(levels, spreads, scale):
        first, last = starts[odd[0]] - scale.hop, starts[odd[1]] + scale.block + scale.hop
        sound[max(0, first) : last] = np.nan
        starts, levels, spreads = scale.blocks(sound)
    readings = quantile(row) if np.isnan(sound).all() else sound
    low, median, high = (float(quantile(readings, share)) for share in (0.001, 0.5, 0.999))
    slack = max(high - low, abs(median) / 2) / 2 or float(np.finfo(np.float32).max)
    norm = Norm(
        readings=int((~np.isnan(values)).sum()),
        run=run,
        gap=_usual_length(Runs.of(np.isnan(row)), rank, scale),
        median=median,
        bounds=(low - slack, high + slack),
    )
    levels = levels[~np.isnan(levels)]
    blocks = len(levels) * scale.hop / scale.block
    if blocks > 1 and (spread := float(quantile(spreads))):
        usual = float(quantile(levels))
        margin = _margin(np.ptp(levels), usual, spread, blocks + 1)
        norm.level = levels.min() - margin, usual, levels.max() + margin
    return norm


def _usual_length(runs: Runs, rank: int, scale: Timescale) -> int:
    """Passes over so many of the longest runs, but over none that comes again a week later."""
    firsts, lengths = runs.firsts, runs.lengths
    usual = -np.partition(-lengths, rank)[rank] if rank < len(lengths) else 0
    if not scale.week:
        return int(usual)
    longer = np.flatnonzero(lengths > usual)
    due = firsts[longer] + scale.week
    later = np.searchsorted(firsts, due).clip(0, len(firsts) - 1)
    comes_again = (firsts[later] == due) & (lengths[later] == lengths[longer])
    return int(lengths[longer][comes_again].max(initial=usual))


def _odd_blocks(
    levels: np.ndarray, spreads: np.ndarray, scale: Timescale
) -> tuple[int, int] | None:
    """Returns the first and last of some neighbouring blocks whose levels lie apart from the rest.

    Blocks that overlap would fill the gap between two levels, so each alignment is tried alone.
    """
    best, found, apart = 1.0, None, scale.hops
    measured = np.flatnonzero(~np.isnan(levels))
    spread = float(quantile(spreads)) if measured.size else 0
    for alignment in range(apart if spread else 0):
        blocks = measured[measured % apart == alignment]
        for sign in (1, -1) if len(blocks) >= 3 else ():
            order = np.argsort(sign * levels[blocks])
            ranked = sign * levels[blocks[order]]
            usual = np.arange(max(2, (len(blocks) + 1) // 2), len(blocks))  # How many may be.
            margins = _margin(ranked[usual - 1] - ranked[0], ranked[usual // 2], spread, usual)
            merits = (ranked[usual] - ranked[usual - 1]) / margins
            odd = order[usual[merits.argmax()] :]
            if merits.max() > best and np.ptp(odd) == len(odd) - 1:  # Weekends are no neighbours.
                best, found = merits.max(), (blocks[odd.min()], blocks[odd.max()])
    return found


def _margin(reach: Numbers, level: Numbers, spread: float, blocks: Numbers) -> Numbers:
    """Returns how far past the usual blocks' levels, which span `reach`, another level begins."""
    least = np.maximum(spread / 4, np.minimum(0.15 * np.abs(level), 4 * spread))
    wandering = np.clip(2 * reach / spread, 1, 3)  # Such a series may well wander further.
    return np.maximum(reach * (0.5 + 4 / blocks) * wandering, least * np.maximum(1, 6 / blocks))
