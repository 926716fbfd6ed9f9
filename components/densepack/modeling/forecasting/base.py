"""What a forecaster has to provide, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from densepack.settings.model import Model

_CHUNK_CELLS = 1 << 21
_CHUNK_CASES = 4096  # A forecaster may need many more cells for a case than the case itself has.


class Cases(NamedTuple):
    """One case for each target of each window: arrays in training, and tensors in a graph.

    A case measures readings from its last one, in units of its series' spread. So a forecast of 0
    repeats the last reading, and large and small series count alike.
    """

    features: Any  # float32 [cases, n]: `Problem.lags` readings, oldest first, and then the rest.
    series: Any  # int32 [cases]: from 1, with 0 for a series that training did not show.
    target: Any  # int32 [cases]: which of the window's targets it is.
    seasonal: Any  # float32 [cases, horizon, seasons]: the readings whole seasons earlier.
    # float32 [cases, `Problem.reach`]: the readings, from 0 and not from the last one. Those before
    # the series' start are NaN.
    history: Any
    is_total: Any  # bool [cases]: whether its series is the sum of others.
    actual: Any = None  # float32 [cases, horizon], with NaN for a gap. A graph has none.

    def only(self, chosen: slice | np.ndarray) -> "Cases":
        """Returns some of the cases."""
        return Cases(*(part[chosen] for part in self))

    def at_most(self, count: int) -> "Cases":
        """Returns cases that are spread evenly over these."""
        return self.only(slice(None, None, -(-len(self.actual) // count) or 1))

    def through(self, function: Callable[["Cases"], tf.Tensor]) -> np.ndarray:
        """Returns what a function of tensors gives for these arrays, a bounded number at a time."""
        cells = self.features.shape[1] + 16 * (self.history.shape[1] + self.actual.shape[1])
        size = int(np.clip(_CHUNK_CELLS // cells, 1, _CHUNK_CASES))
        parts = (self.only(slice(n, n + size)) for n in range(0, len(self.actual), size))
        return np.concatenate([function(Cases(*map(tf.constant, part))) for part in parts])

    def losses(self, forecast: np.ndarray, loss: str) -> np.ndarray:
        """Returns each case's summed loss, over the mean number of readings in a case."""
        errors = np.nan_to_num(np.abs(forecast - self.actual)) ** (2 if loss == "mse" else 1)
        return errors.sum(1, np.float64) / max(1e-9, (~np.isnan(self.actual)).sum(axis=1).mean())


@dataclass(frozen=True)
class Problem:
    """What is the same for all the cases."""

    model: Model
    horizon: int
    lags: int
    reach: int  # How many readings a forecaster may use if it needs no features.
    cases: int  # How many training has.
    series: int  # How many training shows.
    targets: int
    seasons: dict[str, int]  # Those that every whole window reaches back over, with their lengths.
    cycles: tuple[int, ...]  # The lengths of all the seasons that the step has.
    is_short: bool  # Whether the series are too short to be told apart, or measured as wholes.
    steps_a_day: float
    # Places among the features. Each known covariate has a row, which ends with the horizon.
    known: np.ndarray
    sides: np.ndarray  # The calendar and the other side features.
    clock: np.ndarray  # The sine and the cosine of the origin's time of day, if it has one.
    calendar: dict[str, np.ndarray]  # Its other parts, the coarsest first.
    log_dir: str
    # A warm start's network: to begin the comparison from, and to begin the last fit from.
    compared_start: list[np.ndarray] | None = None
    final_start: list[np.ndarray] | None = None


@dataclass(frozen=True)
class Forecaster(ABC):
    """One way to forecast. It never changes: `fit` returns another."""

    # The `model.architecture` that takes this kind alone. `auto` takes every kind.
    architecture: ClassVar[str | None] = None
    is_naive: ClassVar[bool] = False
    learns: ClassVar[bool] = True  # Otherwise it needs no training windows.
    is_quick: ClassVar[bool] = True  # Whether fitting it a few more times costs little.
    options: ClassVar[tuple[str, ...]] = ()  # The fields that `candidates` decides.
    problem: Problem

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        """Whether this kind is worth its time."""
        return True

    @classmethod
    def candidates(
        cls, problem: Problem, training: Cases, validation: Cases
    ) -> Iterator["Forecaster"]:
        """Yields fitted forecasters, simplest first. The validation cases may set their options."""
        yield cls(problem).fit(training)

    @classmethod
    def restored(cls, problem: Problem, options: dict[str, Any], training: Cases) -> "Forecaster":
        """Returns the candidate that had these options, fitted on other cases."""
        return cls(problem, **options).fit(training)

    @property
    @abstractmethod
    def name(self) -> str:
        """What the run's note calls it."""

    def fit(self, cases: Cases) -> "Forecaster":
        """Returns a forecaster with the same options, fitted on these cases."""
        return self

    @abstractmethod
    def predict(self, cases: Cases) -> tf.Tensor:
        """Returns float32 `[cases, horizon]` by TensorFlow's ops. This is what is exported."""

    @property
    def weights(self) -> list[np.ndarray]:
        """What a warm start can continue from."""
        return []

    @property
    def curve(self) -> dict[int, float]:
        """The loss on the validation cases after so many steps, if it was trained in steps."""
        return {}
