"""Guesses a variable from those that are most like it."""

from typing import NamedTuple

import numpy as np

_MOST_ALIKE = 16
_PENALTY = 0.01  # Of the ridge regression, for each sample.
_REWEIGHTINGS = 2  # They bring least squares near to absolute errors.
_LEAST_MISS = 0.1
_ANALOGUES = 15
_MOST_CANDIDATES = 2048
_MOST_FITTED = 8192


class _Fit(NamedTuple):
    others: np.ndarray
    weights: np.ndarray  # Of the others, of the variable's own profile, and of a constant.


class Likeness:
    """Making one fits a regression for each variable that has both readings and gaps."""

    def __init__(self, rough: np.ndarray, profile: np.ndarray, is_read: np.ndarray) -> None:
        """Takes `[samples, variables]`. `rough` has the readings, and first guesses in the gaps."""
        self._means = rough.mean(axis=0)
        self._centred = (rough - self._means).T.copy()
        self._scores = self._centred / np.maximum(self._centred.std(axis=1, keepdims=True), 1e-3)
        self._profile = profile.T.copy()
        self._is_read = is_read.T.copy()
        likeness = np.abs((self._scores * self._is_read) @ self._scores.T)
        np.fill_diagonal(likeness, -1)
        self._fits = {
            variable: self._fit(variable, np.argsort(-likeness[variable])[:-1][:_MOST_ALIKE])
            for variable in np.flatnonzero(is_read.any(axis=0) & ~is_read.all(axis=0))
        }

    def regressed(self) -> np.ndarray:
        """Returns the regressions' values."""
        found = np.zeros_like(self._centred)
        for variable, fit in self._fits.items():
            found[variable] = fit.weights @ self._inputs(variable, fit.others, slice(None))
        return found.T + self._means

    def by_analogues(self, cells: np.ndarray) -> np.ndarray:
        """Gives some cells the median reading of the samples at which the others were most alike.

        Unlike a regression, that can follow a threshold, such as the one at which a road jams.
        """
        found = np.full_like(self._centred, np.nan)
        for variable, fit in self._fits.items():
            worth = np.sqrt(np.abs(fit.weights))[:, None]
            candidates = self._readings(variable, _MOST_CANDIDATES)
            known = worth * self._inputs(variable, fit.others, candidates)
            sizes = np.square(known).sum(axis=0)
            count = min(_ANALOGUES, 1 + len(candidates) // _ANALOGUES)
            wanted = np.flatnonzero(cells[:, variable])
            for some in np.array_split(wanted, 1 + len(wanted) // _MOST_CANDIDATES):
                distances = sizes - 2 * (worth * self._inputs(variable, fit.others, some)).T @ known
                nearest = candidates[distances.argpartition(count - 1)[:, :count]]
                found[variable, some] = np.median(self._centred[variable, nearest], axis=1)
        return found.T + self._means

    def _readings(self, variable: int, most: int) -> np.ndarray:
        """Returns at most so many of the samples that have one, evenly spread."""
        samples = np.flatnonzero(self._is_read[variable])
        return samples[np.linspace(0, len(samples) - 1, min(most, len(samples))).astype(int)]

    def _inputs(self, variable: int, others: np.ndarray, samples: np.ndarray | slice) -> np.ndarray:
        own = self._profile[variable, samples]
        return np.vstack([self._scores[others][:, samples], own, np.ones_like(own)])

    def _fit(self, variable: int, others: np.ndarray) -> _Fit:
        samples = self._readings(variable, _MOST_FITTED)
        inputs = self._inputs(variable, others, samples).astype(np.float64)
        target = self._centred[variable, samples]
        penalty = (len(others) + _PENALTY * len(samples)) * np.eye(len(inputs))
        weighted = inputs
        for _ in range(1 + _REWEIGHTINGS):
            weights = np.linalg.solve(weighted @ inputs.T + penalty, weighted @ target)
            trust = 1 / np.maximum(np.abs(target - weights @ inputs), _LEAST_MISS)
            weighted = inputs * (trust / trust.mean())
        return _Fit(others, weights.astype(np.float32))
