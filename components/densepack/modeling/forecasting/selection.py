"""Chooses among the forecasters, by their losses on validation cases."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf

from densepack.core import progress
from densepack.modeling.forecasting import forecasters
from densepack.modeling.forecasting.base import Cases, Forecaster, Problem

_BLOCKS = 10
# By how many standard errors a candidate must beat a naive baseline, and a simpler fitted one.
_OVER_NAIVE, _OVER_FITTED = 2.0, 1.0

Trial = tuple[Forecaster, np.ndarray]  # With its loss on each validation case, in order of time.


@dataclass(frozen=True)
class Mean(Forecaster):
    """The mean of several forecasters."""

    parts: tuple[Forecaster, ...] = ()

    @property
    def name(self) -> str:
        return f"the mean of {' and '.join(part.name for part in self.parts)}"

    def fit(self, cases: Cases) -> "Mean":
        return replace(self, parts=tuple(part.fit(cases) for part in self.parts))

    def predict(self, cases: Cases) -> tf.Tensor:
        return tf.add_n([part.predict(cases) for part in self.parts]) / len(self.parts)

    @property
    def weights(self) -> list[np.ndarray]:
        return [array for part in self.parts for array in part.weights]


def kinds(architecture: str) -> list[type[Forecaster]]:
    """Returns the kinds of forecaster that `model.architecture` allows."""
    return [kind for kind in forecasters.FORECASTERS if architecture in ("auto", kind.architecture)]


def trials(problem: Problem, training: Cases, validation: Cases) -> list[Trial]:
    """Fits and scores every candidate, and the mean of the best one of each fitted kind."""

    def tried(forecaster: Forecaster) -> Trial:
        return forecaster, validation.losses(
            validation.through(forecaster.predict), problem.model.loss
        )

    naive, fitted = list[Trial](), list[list[Trial]]()
    for kind in kinds(problem.model.architecture):
        progress.working(f"Trainer, trying {kind.__name__.lower()} forecasters")
        found = list(map(tried, kind.candidates(problem, training, validation)))
        naive += found if kind.is_naive else []
        fitted += [found] if found and not kind.is_naive else []
    if fitted[1:]:  # A mean is the safer bet, so a later kind has to beat it clearly.
        fitted.insert(1, [tried(Mean(problem, tuple(map(choose, fitted))))])
    return [*naive, *itertools.chain(*fitted)]


def choose(found: list[Trial]) -> Forecaster:
    """Returns the simplest forecaster that no later one clearly beats."""
    naive = min((t for t in found if t[0].is_naive), key=lambda t: t[1].mean(), default=None)
    best, *others = [trial for trial in found if not trial[0].is_naive] or found
    for trial in others:
        best = trial if _beats(trial, best, _OVER_FITTED) else best
    return naive[0] if naive and not _beats(best, naive, _OVER_NAIVE) else best[0]


def _beats(one: Trial, other: Trial, margin: float) -> bool:
    """Neighbouring windows overlap, so their errors are compared in a few long blocks of time."""
    blocks = np.array_split(other[1] - one[1], min(_BLOCKS, len(one[1])))
    gains = np.array([block.mean() for block in blocks])
    return gains.mean() > margin * gains.std(ddof=1) / np.sqrt(len(gains))
