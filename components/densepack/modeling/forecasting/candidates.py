"""The forecaster's candidates, and the choice among them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from densepack.modeling.forecasting.linear import PENALTIES, Ridge

_BLOCKS = 10
# By how many standard errors a candidate must beat a naive guess, and a simpler fitted model.
_OVER_A_GUESS, _OVER_A_MODEL = 2.0, 1.0


class Table(NamedTuple):
    """Rows in order of time, in the units of `View`."""

    features: np.ndarray
    slot: np.ndarray
    group: np.ndarray
    seasonal: np.ndarray
    targets: np.ndarray  # [rows, horizon], with NaN for a gap.

    def rows(self, chosen: slice | np.ndarray) -> "Table":
        """Returns some of the rows."""
        return Table(*(part[chosen] for part in self))


@dataclass(frozen=True)
class Candidate:
    """One way to forecast. With no part set, it repeats the last reading."""

    name: str
    season: int | None = None
    penalty: float | None = None  # This makes it linear.
    context: bool = False  # Whether the linear map sees more than the value's own history.
    own_penalty: float | None = None  # This gives each series or value a correction of its own.
    network: bool = False

    @property
    def is_guess(self) -> bool:
        """Whether nothing is fitted."""
        return not self.penalty and not self.network

    def mix(self, seasons: int) -> np.ndarray:
        """Returns the weights of the seasonal guesses, the linear map and the network."""
        used = np.array(
            [*(n == self.season for n in range(seasons)), bool(self.penalty), self.network]
        )
        return (used / max(1, used.sum())).astype(np.float32)

    def linear_map(self, table: Table, shape: tuple[int, ...], lags: int, loss: str) -> np.ndarray:
        """Fits the `[features, groups, horizon]` map."""
        found = np.zeros(shape, np.float32)
        if self.penalty:
            used = slice(None if self.context else lags)
            shared = Ridge(table.features[:, used]).fit(table.targets, self.penalty, loss)
            found[used] = shared[:, None]
        for group in np.unique(table.group) if self.own_penalty else ():
            own = table.rows(table.group == group)
            left = own.targets - own.features @ found[:, group]
            found[:, group] += Ridge(own.features).fit(left, self.own_penalty or 0, loss)
        return found


def apply(linear_map: np.ndarray, table: Table) -> np.ndarray:
    """Returns each row's forecast by its group's map."""
    found = np.empty_like(table.targets)
    for group in np.unique(table.group):
        rows = table.group == group
        found[rows] = table.features[rows] @ linear_map[:, group]
    return found


def row_losses(forecast: np.ndarray, targets: np.ndarray, loss: str) -> np.ndarray:
    """Returns each row's summed loss, over the mean number of targets in a row."""
    errors = np.nan_to_num(np.abs(forecast - targets)) ** (2 if loss == "mse" else 1)
    return errors.sum(axis=1, dtype=np.float64) / max(1e-9, (~np.isnan(targets)).sum(axis=1).mean())


def best_penalty(pairs: list[tuple[Table, Table]], used: slice, loss: str) -> float:
    """Returns the penalty with which maps fitted on each first table do best on the second."""
    totals = np.zeros(len(PENALTIES))
    for early, late in pairs:
        late = late.rows(slice(None, None, -(-len(late.targets) // 20_000) or 1))
        for index, found in enumerate(Ridge(early.features[:, used]).path(early.targets)):
            totals[index] += row_losses(late.features[:, used] @ found, late.targets, loss).sum()
    # Among penalties that do all but equally well, the strongest is the safest.
    return float(PENALTIES[totals <= totals.min() * 1.001][-1])


def choose(losses: dict[Candidate, np.ndarray]) -> Candidate:
    """Returns the simplest candidate that no later one clearly beats. They come simplest first.

    Neighbouring windows overlap, so their errors are compared in a few long blocks of time.
    """

    def beats(one: Candidate, other: Candidate, margin: float) -> bool:
        blocks = np.array_split(losses[other] - losses[one], min(_BLOCKS, len(losses[one])))
        gains = np.array([block.mean() for block in blocks])
        return gains.mean() > margin * gains.std(ddof=1) / np.sqrt(len(gains))

    guess = min((c for c in losses if c.is_guess), key=lambda c: losses[c].mean(), default=None)
    best = None
    for candidate in (c for c in losses if not c.is_guess):
        if not best or beats(candidate, best, _OVER_A_MODEL):
            best = candidate
    if best and (not guess or beats(best, guess, _OVER_A_GUESS)):
        return best
    assert guess
    return guess
