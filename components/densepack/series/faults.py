"""Finds where one value of one series is silent, stuck or shifted. All of it works on arrays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from densepack.artifacts.health import Norm
from densepack.core.durations import HOUR
from densepack.core.frequencies.base import Frequency

Numbers = Any  # An array, or one number.

_UNUSUAL = 3  # A run or a gap is a fault if it is so many times as long as the usual one.
_LEVEL = 0.8  # The quantile that is a block's level. A jam or a night leaves it where it is.
_HOPS, _SAMPLED = 6, 48  # How many blocks start within one, and how many readings measure each.
_JUMP = 5  # A shift takes a step that is so many times as large as nine in ten of the others.
_DAYS_JUMP = 2  # The same, between the levels of whole days.
_CHANCE = 0.001  # A run is no fault if more than so many as long are to be expected.
_NEIGHBOURS = 3  # A step lies between the medians of so many readings.
_FEWEST_DAYS = 5


class Fault(NamedTuple):
    """Its places count from the start of the array."""

    kind: Literal["silent", "stuck", "shifted"]
    first: int
    last: int
    value: float = 0


@dataclass(frozen=True)
class Timescale:
    """The lengths, in periods, that faults are measured by."""

    least: int  # No fault is shorter: three hours, within 6 to 360 readings.
    block: int  # Levels are compared over whole seasons, such as days.
    week: int  # Or 0.

    @classmethod
    def of(cls, frequency: Frequency) -> "Timescale":
        """Returns the scale that suits a frequency."""
        season = min(frequency.seasons.values(), default=24)
        least = int(np.clip(3 * HOUR // frequency.step, 6, 360)) if frequency.has_dates else 6
        return cls(least, -(-12 // season) * season, frequency.seasons.get("week", 0))

    @property
    def hop(self) -> int:
        """The distance between the starts of two blocks."""
        return max(1, self.block // _HOPS)

    def is_long(self, lengths: np.ndarray | int, usual: int) -> np.ndarray:
        """Returns which runs or gaps are faults."""
        return np.greater_equal(lengths, max(self.least, _UNUSUAL * usual + 1))


def norm_of(values: np.ndarray, scale: Timescale) -> Norm:
    """Takes a series that has at least one reading."""
    rank = 3 + len(values) // (30 * scale.block)  # So many of the longest may be faults.
    firsts, _, lengths = _equal_runs(values)
    seldom_changes = len(lengths) <= max(rank, 8 * (lengths >= scale.least).sum())
    run = _usual_length(firsts, lengths, 0 if seldom_changes else rank, scale)
    sound = _without(values, _stuck(values, run, scale))
    starts, levels, spreads = _blocks(sound, scale)
    if odd := _odd_blocks(levels, spreads, scale):
        first, last = starts[odd[0]] - scale.hop, starts[odd[1]] + scale.block + scale.hop
        sound[max(0, first) : last] = np.nan
        starts, levels, spreads = _blocks(sound, scale)
    readings = np.array([_quantile(values)]) if np.isnan(sound).all() else sound
    low, median, high = (_quantile(readings, share) for share in (0.001, 0.5, 0.999))
    slack = max(high - low, abs(median) / 2) / 2 or float(np.finfo(np.float32).max)
    norm = Norm(
        readings=int((~np.isnan(values)).sum()),
        run=run,
        gap=_usual_length(*runs(np.isnan(values))[::2], rank, scale),
        median=median,
        bounds=(low - slack, high + slack),
    )
    levels, spreads = levels[~np.isnan(levels)], spreads[~np.isnan(levels)]
    if (blocks := len(levels) * scale.hop / scale.block) > 1 and (spread := _quantile(spreads)):
        usual = _quantile(levels)
        margin = _margin(np.ptp(levels), usual, spread, blocks + 1)
        norm.level = levels.min() - margin, usual, levels.max() + margin
    return norm


def faults(values: np.ndarray, norm: Norm, scale: Timescale) -> list[Fault]:
    """Returns the faults in a series, whose norm may come from other readings."""
    if len(values) < scale.least:
        return []
    firsts, lasts, lengths = runs(np.isnan(values))
    long = scale.is_long(lengths, norm.gap)
    silent = [Fault("silent", *ends) for ends in zip(firsts[long], lasts[long], strict=True)]
    stuck = _stuck(values, norm.run, scale)
    return [*silent, *stuck, *_shifted(_without(values, stuck), norm, scale)]


def _without(values: np.ndarray, found: list[Fault]) -> np.ndarray:
    sound = values.astype(np.float64)
    for fault in found:
        sound[fault.first : fault.last + 1] = np.nan
    return sound


def _usual_length(firsts: np.ndarray, lengths: np.ndarray, rank: int, scale: Timescale) -> int:
    """Passes over so many of the longest runs, but over none that comes again a week later."""
    usual = -np.partition(-lengths, rank)[rank] if rank < len(lengths) else 0
    if not scale.week:
        return int(usual)
    longer = np.flatnonzero(lengths > usual)
    due = firsts[longer] + scale.week
    later = np.searchsorted(firsts, due).clip(0, len(firsts) - 1)
    comes_again = (firsts[later] == due) & (lengths[later] == lengths[longer])
    return int(lengths[longer][comes_again].max(initial=usual))


def _stuck(values: np.ndarray, usual: int, scale: Timescale) -> list[Fault]:
    firsts, lasts, lengths = _equal_runs(values)
    long = scale.is_long(lengths, usual)
    stuck = []
    for run in np.flatnonzero(long):
        value = values[firsts[run]]
        if not _is_chance(lengths[run], lengths[~long & (values[firsts] == value)]):
            stuck.append(Fault("stuck", firsts[run], lasts[run], value))
    return stuck


def _is_chance(length: int, others: np.ndarray) -> bool:
    """Takes the lengths of a value's other runs. A slow seller's zeros come singly, and in runs."""
    if not (others == 1).any():
        return False
    goes_on = 1 - 1 / others.mean()
    return bool(len(others) * goes_on ** (length - 1) > _CHANCE)


def _shifted(values: np.ndarray, norm: Norm, scale: Timescale) -> Iterator[Fault]:
    is_shifted, seen = np.zeros(len(values), bool), np.flatnonzero(~np.isnan(values))
    outside = (values[seen] < norm.bounds[0]) | (values[seen] > norm.bounds[1])
    for first, last, length in zip(*runs(outside), strict=True):
        is_shifted[seen[first] : seen[last] + 1] = length >= scale.least
    starts, levels, _ = _blocks(values, scale) if norm.level else (seen[:0],) * 3
    low, usual, high = norm.level or (0, 0, 0)
    for beyond in levels < low, levels > high:
        for first, last, _ in zip(*runs(beyond), strict=True):
            # Within these blocks, the shift is the stretch that lies furthest past half-way.
            level, start = _quantile(levels[first : last + 1]), starts[first]
            past = values[start : starts[last] + scale.block] - (level + usual) / 2
            sums = np.nancumsum(np.append(0, past * np.sign(level - usual)))
            end = int((sums - np.minimum.accumulate(sums)).argmax())
            is_shifted[start + sums[: end + 1].argmin() : start + end] = True
    if not is_shifted.any():
        return
    firsts, lasts, _ = runs(is_shifted)
    apart = firsts[1:] - lasts[:-1] > scale.block
    firsts, lasts = firsts[np.append(True, apart)], lasts[np.append(apart, True)]
    for first, last in zip(firsts, lasts, strict=True):
        if _is_a_jump(values, first, last, scale):
            yield Fault("shifted", first, last, _quantile(values[first : last + 1]))


def _is_a_jump(values: np.ndarray, first: int, last: int, scale: Timescale) -> bool:
    """Whether a stretch begins or ends abruptly. Growth and drift reach a new level step by step.

    A change of unit at night shows only in the next day's level, so whole blocks are compared too.
    """
    seen = np.flatnonzero(~np.isnan(values))
    reach = scale.hop + _NEIGHBOURS
    if np.count_nonzero((seen < first - reach) | (seen > last + reach)) <= _NEIGHBOURS:
        return True  # No other step is there to compare with, so the norm alone decides.
    neighbours = np.arange(len(seen) + 1 - _NEIGHBOURS)[:, None] + np.arange(_NEIGHBOURS)
    medians = np.sort(values[seen][neighbours])[:, _NEIGHBOURS // 2]
    steps = np.abs(medians[_NEIGHBOURS:] - medians[:-_NEIGHBOURS])
    places = seen[_NEIGHBOURS:][: len(steps)]
    if _largest_step(steps, places, first, last, reach) > _JUMP:
        return True
    if scale.week <= scale.block:  # Its blocks are no days, so it has no nights.
        return False
    starts, levels, _ = _blocks(values, scale)
    apart = round(scale.block / scale.hop)
    steps = np.abs(levels[apart:] - levels[:-apart])
    has_days = np.count_nonzero(~np.isnan(steps)) >= _FEWEST_DAYS * apart
    return has_days and _largest_step(steps, starts[apart:], first, last, scale.block) > _DAYS_JUMP


def _largest_step(
    steps: np.ndarray, places: np.ndarray, first: int, last: int, reach: int
) -> float:
    """Returns the largest near either end of a stretch, over the ninth decile of those outside."""
    is_known = ~np.isnan(steps)
    is_near = np.minimum(np.abs(places - first), np.abs(places - last - 1)) <= reach
    outside = steps[is_known & ~is_near & ((places < first) | (places > last))]
    if not outside.size:
        return 0
    largest = steps[is_known & is_near].max(initial=0)
    return float(largest / max(_quantile(outside, 0.9), np.finfo(np.float32).tiny))


def _odd_blocks(
    levels: np.ndarray, spreads: np.ndarray, scale: Timescale
) -> tuple[int, int] | None:
    """Returns the first and last of some neighbouring blocks whose levels lie apart from the rest.

    Blocks that overlap would fill the gap between two levels, so each alignment is tried alone.
    """
    best, found, apart = 1.0, None, round(scale.block / scale.hop)
    measured = np.flatnonzero(~np.isnan(levels))
    spread = _quantile(spreads[measured]) if measured.size else 0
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


def _blocks(values: np.ndarray, scale: Timescale) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each block's start, level and spread. The last two are NaN if it is mostly gaps."""
    starts = np.arange(len(values) - scale.block, -1, -scale.hop)[::-1]
    if not starts.size:
        return starts, np.empty(0), np.empty(0)
    sampled = np.arange(0, scale.block, max(1, scale.block // _SAMPLED))
    ordered = np.sort(values[starts[:, None] + sampled])
    counts = (~np.isnan(ordered)).sum(axis=1)
    ranks = np.rint((counts[:, None] - 1) * np.array([1 - _LEVEL, _LEVEL])).astype(int)
    low, high = ordered[np.arange(len(starts)), ranks.T]
    usual_count = _quantile(counts[counts > 0]) if counts.any() else 1
    high = np.where(counts >= 0.75 * usual_count, high, np.nan)
    return starts, high, high - low


def _quantile(values: np.ndarray, share: float = 0.5) -> float:
    """Skips gaps. On a short series, NumPy's own spends nine tenths of its time on arguments."""
    seen = values[~np.isnan(values)]
    if not seen.size:
        return np.nan
    place = share * (len(seen) - 1)
    ranks = [math.floor(place), math.ceil(place)]
    low, high = np.partition(seen, ranks)[ranks].tolist()
    return low + (high - low) * (place % 1)


def runs(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the first and last place and the length of each run of true values."""
    padded = np.concatenate([[False], chosen, [False]])
    starts, stops = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).T
    return starts, stops - 1, stops - starts


def _equal_runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Like `runs`, for equal readings. A gap neither ends a run nor counts in it."""
    seen = np.flatnonzero(~np.isnan(values))
    padded = np.concatenate([[np.nan], values[seen], [np.nan]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    edges = edges if seen.size else edges[:0]
    return seen[edges[:-1]], seen[edges[1:] - 1], np.diff(edges)
