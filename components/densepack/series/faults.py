"""Finds where series are silent, stuck or shifted. Each row of an array is one value of one."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from densepack.artifacts.health import Norm
from densepack.core.quantiles import quantile
from densepack.series.runs import Runs
from densepack.series.timescale import Timescale

Kind = Literal["silent", "stuck", "shifted"]

_JUMP = 5  # A shift takes a step that is so many times as large as nine in ten of the others.
_DAYS_JUMP = 2  # The same, between the levels of whole days.
_CHANCE = 0.001  # A run is no fault if more than so many as long are to be expected.
_NEIGHBOURS = 3  # A step lies between the medians of so many readings.
_FEWEST_DAYS = 5


class Fault(NamedTuple):
    """Its places count from the start of its row."""

    kind: Kind
    first: int
    last: int
    value: float = 0


def faults(values: np.ndarray, norms: Sequence[Norm], scale: Timescale) -> list[list[Fault]]:
    """Returns the faults of each row. Its norm may come from other readings."""
    found: list[list[Fault]] = [[] for _ in norms]
    if values.shape[1] < scale.least:
        return found
    usual_gaps, usual_runs = np.transpose([(norm.gap, norm.run) for norm in norms])
    gaps = Runs.of(np.isnan(values))
    silent = gaps.only(scale.is_long(gaps.lengths, usual_gaps[gaps.rows]))
    stuck = stuck_runs(values, usual_runs, scale)
    sound = np.where(stuck.cover(values.shape), np.nan, values.astype(np.float64))
    for row, fault in itertools.chain(
        _as_faults("silent", silent, np.zeros(len(silent.rows))),
        _as_faults("stuck", stuck, stuck.starts_in(values)),
        _shifted(sound, norms, scale),
    ):
        found[row].append(fault)
    return found


def stuck_runs(values: np.ndarray, usual: np.ndarray, scale: Timescale) -> Runs:
    """Takes the most equal readings in a row that are usual for each series."""
    equal = Runs.of_equal(values)
    repeated = equal.starts_in(values)
    is_long = scale.is_long(equal.lengths, usual[equal.rows])
    is_stuck = is_long.copy()
    for run in np.flatnonzero(is_long):
        own = slice(*equal.rows.searchsorted([equal.rows[run], equal.rows[run] + 1]))
        others = equal.lengths[own][~is_long[own] & (repeated[own] == repeated[run])]
        is_stuck[run] = not _is_chance(equal.lengths[run], others)
    return equal.only(is_stuck)


def _as_faults(kind: Kind, runs: Runs, values: np.ndarray) -> Iterator[tuple[int, Fault]]:
    columns = (part.tolist() for part in (runs.rows, runs.firsts, runs.lasts, values))
    return ((row, Fault(kind, *own)) for row, *own in zip(*columns, strict=True))


def _is_chance(length: int, others: np.ndarray) -> bool:
    """Takes the lengths of a value's other runs. A slow seller's zeros come singly, and in runs."""
    if not (others == 1).any():
        return False
    goes_on = 1 - 1 / others.mean()
    return bool(len(others) * goes_on ** (length - 1) > _CHANCE)


def _shifted(
    values: np.ndarray, norms: Sequence[Norm], scale: Timescale
) -> Iterator[tuple[int, Fault]]:
    is_off = _out_of_bounds(values, norms, scale) | _at_another_level(values, norms, scale)
    for runs in Runs.of(is_off).joined(scale.block).in_rounds():
        medians = quantile(runs.cut_from(values))
        is_abrupt = _are_abrupt(values[runs.rows], runs.firsts[:, None], runs.lasts[:, None], scale)
        yield from _as_faults("shifted", runs.only(is_abrupt), medians[is_abrupt])


def _out_of_bounds(values: np.ndarray, norms: Sequence[Norm], scale: Timescale) -> np.ndarray:
    """Returns the places at which the readings stay outside their bounds for long."""
    low, high = np.transpose([norm.bounds for norm in norms])[..., None]
    is_outside = (values < low) | (values > high)
    runs = Runs.of_equal(np.where(np.isnan(values), np.nan, is_outside))
    return runs.only(runs.starts_in(is_outside) & (runs.lengths >= scale.least)).cover(values.shape)


def _at_another_level(values: np.ndarray, norms: Sequence[Norm], scale: Timescale) -> np.ndarray:
    """Within blocks of an unusual level, marks the stretch that lies furthest past half-way."""
    starts, levels, _ = scale.blocks(values)
    low, usual, high = np.transpose([norm.level or (np.nan,) * 3 for norm in norms])[..., None]
    found = np.zeros(values.shape, bool)
    below, above = Runs.of(levels < low), Runs.of(levels > high)
    for blocks in itertools.chain(below.in_rounds(), above.in_rounds()):
        level = quantile(blocks.cut_from(levels))[:, None]
        before = usual[blocks.rows]
        firsts = starts[blocks.firsts]
        spans = Runs.between(blocks.rows, firsts, starts[blocks.lasts] + scale.block - 1)
        past = (spans.cut_from(values) - (level + before) / 2) * np.sign(level - before)
        begins, ends = _largest_sums(past)
        for row, begin, end in zip(blocks.rows, firsts + begins, firsts + ends, strict=True):
            found[row, begin:end] = True
    return found


def _largest_sums(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the start and the stop of the stretch of each row whose terms add up to the most."""
    sums = np.pad(np.nancumsum(terms, axis=1), [(0, 0), (1, 0)])
    stops = (sums - np.minimum.accumulate(sums, axis=1)).argmax(axis=1)
    is_before = np.arange(sums.shape[1]) <= stops[:, None]
    return np.where(is_before, sums, np.inf).argmin(axis=1), stops


def _are_abrupt(
    values: np.ndarray, first: np.ndarray, last: np.ndarray, scale: Timescale
) -> np.ndarray:
    """Whether each row's stretch begins or ends with a jump. Growth and drift go step by step.

    A change of unit at night shows only in the next day's level, so whole blocks are compared too.
    """
    reach = scale.hop + _NEIGHBOURS
    places = np.isnan(values).argsort(axis=1, kind="stable")
    seen = np.take_along_axis(values, places, axis=1)
    is_elsewhere = ~np.isnan(seen) & ((places < first - reach) | (places > last + reach))
    # With no other step to compare with, the norm alone decides.
    found = is_elsewhere.sum(axis=1) <= _NEIGHBOURS
    one, other, third = seen[:, :-2], seen[:, 1:-1], seen[:, 2:]
    medians = third.clip(np.minimum(one, other), np.maximum(one, other))
    steps = np.abs(medians[:, _NEIGHBOURS:] - medians[:, :-_NEIGHBOURS])
    places = places[:, _NEIGHBOURS:][:, : steps.shape[1]]
    found |= _largest_steps(steps, places, first, last, reach) > _JUMP
    if scale.week <= scale.block or found.all():  # Blocks that are no days have no nights.
        return found
    starts, levels, _ = scale.blocks(values)
    steps = np.abs(levels[:, scale.hops :] - levels[:, : -scale.hops])
    has_days = (~np.isnan(steps)).sum(axis=1) >= _FEWEST_DAYS * scale.hops
    largest = _largest_steps(steps, starts[scale.hops :], first, last, scale.block)
    return found | (has_days & (largest > _DAYS_JUMP))


def _largest_steps(
    steps: np.ndarray, places: np.ndarray, first: np.ndarray, last: np.ndarray, reach: int
) -> np.ndarray:
    """Returns the largest near either end of a stretch, over the ninth decile of those outside."""
    is_near = np.minimum(np.abs(places - first), np.abs(places - last - 1)) <= reach
    is_outside = ~is_near & ((places < first) | (places > last))
    largest = np.fmax.reduce(steps, axis=1, where=is_near, initial=0)
    usual = quantile(np.where(is_outside, steps, np.nan), 0.9)
    return largest / np.maximum(usual, np.finfo(np.float32).tiny)
