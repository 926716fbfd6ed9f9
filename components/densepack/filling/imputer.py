"""Fills the gaps of a block: a mix of simple guesses, which boosted trees then correct."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import HistGradientBoostingRegressor

from densepack.core import outliers
from densepack.core.moments import Moments
from densepack.filling import hiding
from densepack.filling.guesses import Block, Neighbours, guesses
from densepack.modeling.trees.threads import one_openmp_thread

_FEWEST_CASES = 20
_FEWEST_FOR_TREES = 200
_TREES = 150
_DIGITS = 5  # A filled value is rounded to about so many of its variable's spread.
_FEWEST_STRIPES = 16
_LEVELS = 4  # Of the share of the other variables that have a reading.


class Filled(NamedTuple):
    """A block without its gaps."""

    values: np.ndarray
    # [3, variables]: how many gaps the hidden readings stand for, the sum of the errors, and that
    # of linear interpolation's.
    trial: np.ndarray


class _Cases(NamedTuple):
    """Some cells of a block, in units of their variables' spreads."""

    samples: np.ndarray
    variables: np.ndarray
    guesses: np.ndarray  # [cases, n]
    readings: np.ndarray  # [cases, n]: those on either side, and the variable's extremes.
    distances: np.ndarray  # [cases, n]: to other readings.
    linear: np.ndarray

    def only(self, chosen: np.ndarray) -> "_Cases":
        return _Cases(*(part[chosen] for part in self))


def filled(block: Block, is_gap: np.ndarray, low: np.ndarray, high: np.ndarray) -> Filled:
    """Fills some of the cells that are NaN, with values between each variable's bounds."""
    trial = np.zeros((3, is_gap.shape[1]))
    if not is_gap.any():
        return Filled(block.values, trial)
    values = block.values.copy()
    block = block.without(outliers.among(values.T).T)  # They stay, but no guess rests on them.
    is_read = ~np.isnan(block.values)
    moments = Moments.of(np.where(is_read.any(axis=0), block.values, block.usual))
    center = moments.mean
    spread = np.where(moments.std > 0, moments.std, 1)
    fineness = 10.0 ** np.maximum(0, _DIGITS - np.floor(np.log10(spread)))

    def cases_at(cells: np.ndarray) -> _Cases:
        return _cases(block.without(cells), cells, center, spread)

    def in_units(scores: np.ndarray, cases: _Cases) -> np.ndarray:
        own = cases.variables
        found = np.round((center[own] + spread[own] * scores) * fineness[own]) / fineness[own]
        return found.clip(low[own], high[own])

    wanted = cases_at(is_gap)
    scores = wanted.guesses[:, 0]
    if parts := [cases_at(hidden) for hidden in hiding.rounds(is_gap, is_read)]:
        known = _Cases(*map(np.concatenate, zip(*parts, strict=True)))
        truth = block.values[known.samples, known.variables]
        actual = (truth - center[known.variables]) / spread[known.variables]
        # The two halves take turns, in stripes so wide that few gaps reach into both.
        long_gap = np.quantile(wanted.distances[:, :2].sum(axis=1), 0.9)
        stripe = max(1, min(4 * long_gap, len(is_gap) // _FEWEST_STRIPES))
        is_odd = known.samples // stripe % 2 == 1
        tried, scores = _cross_fitted(known, actual, is_odd, wanted)
        errors = np.abs([in_units(tried, known) - truth, in_units(known.linear, known) - truth])
        weights = _as_the_real_gaps(known, wanted)
        for sums, summands in zip(trial, [1, *errors], strict=True):
            sums += np.bincount(known.variables, weights * summands, len(sums))
    values[is_gap] = in_units(scores, wanted)
    return Filled(values, trial)


def _cases(block: Block, cells: np.ndarray, center: np.ndarray, spread: np.ndarray) -> _Cases:
    def scaled(table: np.ndarray) -> np.ndarray:
        return ((table - center) / spread).astype(np.float32)

    is_read = ~np.isnan(block.values)
    near = Neighbours(is_read, block.along)
    linear = scaled(near.between(block.values))
    block = replace(block, values=scaled(block.values), usual=np.nan_to_num(scaled(block.usual)))
    samples, variables = np.nonzero(cells)
    extremes = (end.reduce(block.values)[variables] for end in (np.fmin, np.fmax))
    sides = (side[cells] for side in near.sides(block.values))
    others_read = is_read.mean(axis=1)[samples]
    return _Cases(
        samples=samples,
        variables=variables,
        guesses=np.column_stack(list(guesses(block, near, cells))),
        readings=np.nan_to_num(np.column_stack([*sides, *extremes])),
        distances=np.column_stack([near.since[cells], near.until[cells], others_read]),
        linear=np.nan_to_num(linear[cells]),
    )


def _as_the_real_gaps(known: _Cases, wanted: _Cases) -> np.ndarray:
    """Returns how many real gaps each hidden reading stands for.

    A hidden reading may border on a real gap or coincide with one, and so be harder than was meant.
    """

    def kind(cases: _Cases) -> np.ndarray:
        since, until, others_read = cases.distances.T
        length = (2 * np.log2(since + until)).astype(int)
        return length * (_LEVELS + 1) + np.round(_LEVELS * others_read).astype(int)

    kinds = kind(known)
    return np.bincount(kind(wanted), minlength=kinds.max() + 1)[kinds] / np.bincount(kinds)[kinds]


def _cross_fitted(
    known: _Cases, actual: np.ndarray, is_odd: np.ndarray, wanted: _Cases
) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the cases is predicted from the other, and the wanted ones from both."""
    if min(is_odd.sum(), (~is_odd).sum()) < _FEWEST_CASES:
        return known.guesses[:, 0], wanted.guesses[:, 0]
    tried = np.empty(len(actual))
    found = np.zeros(len(wanted.samples))
    for half in is_odd, ~is_odd:
        learner = _Learner(known.only(half), actual[half])
        errors = [np.abs(s - actual[~half]).mean() for s in learner.stages(known.only(~half))]
        trees = int(np.argmin(errors))
        tried[~half] = learner.predict(known.only(~half), trees)
        found += learner.predict(wanted, trees) / 2
    return tried, found


class _Learner:
    def __init__(self, cases: _Cases, actual: np.ndarray) -> None:
        self._shares = _shares(cases.guesses - actual[:, None])
        self._trees = None
        if len(actual) >= _FEWEST_FOR_TREES:
            mix, features = self._features(cases)
            trees = HistGradientBoostingRegressor(
                loss="absolute_error", max_iter=_TREES, early_stopping=False, random_state=0
            )
            with one_openmp_thread():
                self._trees = trees.fit(features, actual - mix)

    def stages(self, cases: _Cases) -> Iterator[np.ndarray]:
        """Yields the predictions with no tree, with one, and so on."""
        mix, features = self._features(cases)
        yield mix
        for correction in self._trees.staged_predict(features) if self._trees else ():
            yield mix + correction

    def predict(self, cases: _Cases, trees: int) -> np.ndarray:
        return next(itertools.islice(self.stages(cases), trees, None))

    def _features(self, cases: _Cases) -> tuple[np.ndarray, np.ndarray]:
        mix = cases.guesses @ self._shares
        differences = np.hstack([cases.guesses, cases.readings]) - mix[:, None]
        return mix, np.column_stack([mix, differences, cases.distances])


def _shares(misses: np.ndarray) -> np.ndarray:
    """Takes `[cases, guesses]` errors, and returns the shares whose mix has the least of them.

    A case counts for less the harder it is, which brings least squares near to absolute errors.
    """
    weighted = misses / np.sqrt(np.abs(misses).mean(axis=1, keepdims=True) + 1e-6)
    # The last row keeps the shares from all being 0. Only their proportions matter.
    system = np.vstack([weighted / np.sqrt(len(misses)), np.ones(misses.shape[1])])
    shares, _ = nnls(system, np.eye(1, len(system), len(misses))[0])
    return shares / shares.sum()
