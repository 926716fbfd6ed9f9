"""Whether one forecaster's gain over another is more than chance."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from densepack.modeling.forecasting.base import Cases

BLOCKS = 10
_ODDS_ON_THE_USUAL = 4
_ERRORS_AS_A_PRIOR = 50


def in_blocks(gains: np.ndarray) -> list[float]:
    """Neighbouring windows overlap, so their errors are compared in a few long blocks of time."""
    return [block.mean() for block in np.array_split(gains, min(BLOCKS, len(gains)))]


def is_clear(gains: list[float], margin: float = 2) -> bool:
    """Whether the mean gain is more than so many standard errors."""
    return float(np.mean(gains)) > margin * _standard_error(gains)


def chance_of_a_gain(gains: list[float]) -> float:
    """Returns the chance that the true mean is above 0."""
    error = _standard_error(gains)
    return NormalDist().cdf(float(np.mean(gains)) / error) if error else float(gains[0] > 0)


class Contest(NamedTuple):
    """A challenger against the usual choice, on the validation cases.

    A few overlapping windows are often won by luck, however steady the gain looks. So they count
    only as the independent errors that they hold.
    """

    ratio: float  # Of the challenger's errors to the other's.
    independent: float

    @classmethod
    def of(
        cls, challenger: np.ndarray, usual: np.ndarray, cases: Cases, loss: str, origins: int = 0
    ) -> "Contest":
        """Takes both forecasts of some cases. With their `origins`, they count as one series."""
        own, other = (cases.losses(found, loss).sum() + 1e-9 for found in (challenger, usual))
        count, horizon = cases.actual.shape
        ratio = (own / other) ** (0.5 if loss == "mse" else 1)
        return cls(ratio, 2 * ((origins or count) + horizon - 1) / (horizon + 1))

    @property
    def chance(self) -> float:
        """That the challenger is better. Each error multiplies the odds against it by the ratio."""
        return float(expit(-self.independent * np.log(self.ratio) - np.log(_ODDS_ON_THE_USUAL)))

    @property
    def trust(self) -> float:
        """How far to follow validation: more with more errors, and sooner if the gain is large."""
        return max(self.chance, self.independent / (self.independent + _ERRORS_AS_A_PRIOR))


def _standard_error(gains: list[float]) -> float:
    return float(np.std(gains, ddof=1) / np.sqrt(len(gains))) if gains[1:] else np.inf
