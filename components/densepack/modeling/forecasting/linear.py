"""Linear maps from a window to its future, by penalised least squares or least absolute error."""

import numpy as np
from scipy import linalg

PENALTIES = np.geomspace(1e-5, 10, 13)  # For each row.
_CHUNK = 1 << 14
_ROUNDS = 12


class Ridge:
    """Solves for any targets and any penalty, at the cost of one decomposition."""

    def __init__(self, features: np.ndarray) -> None:
        self._features = features
        self._spectrum, self._basis = linalg.eigh(self._inner(features))

    def path(self, targets: np.ndarray) -> list[np.ndarray]:
        """Returns the least-squares map at each of `PENALTIES`. A NaN target counts as 0."""
        projected = self._basis.T @ self._inner(np.nan_to_num(targets))
        return [self._shrunk(projected, penalty) for penalty in PENALTIES]

    def fit(self, targets: np.ndarray, penalty: float, loss: str) -> np.ndarray:
        """Returns the `[features, outputs]` map of least loss. A NaN target has no influence.

        This is ADMM (Boyd and others, 2011, section 6.1). Each round solves the same least-squares
        problem, for targets that have been moved towards the fit.
        """
        observed, filled = ~np.isnan(targets), np.nan_to_num(targets)
        aim, pull, limit = filled, np.zeros_like(filled), None
        for _ in range(1 if loss == "mse" and observed.all() else _ROUNDS):
            weights = self._shrunk(self._basis.T @ self._inner(aim), penalty)
            fitted = self._features @ weights
            residual = (filled - fitted) * observed
            if loss == "mse":
                aim = fitted + residual
                continue
            limit = limit or np.abs(residual).sum() / max(1, observed.sum())
            before, pull = pull, np.clip(residual + pull, -limit, limit)
            aim = fitted + 2 * pull - before
        return weights

    def _shrunk(self, projected: np.ndarray, penalty: float) -> np.ndarray:
        gains = 1 / (self._spectrum.clip(0) + penalty)
        return (self._basis @ (projected * gains[:, None])).astype(np.float32)

    def _inner(self, other: np.ndarray) -> np.ndarray:
        """Returns the features' mean products with other columns, summed in float64."""
        total = np.zeros((self._features.shape[1], other.shape[1]))
        for start in range(0, len(other), _CHUNK):
            total += self._features[start : start + _CHUNK].T @ other[start : start + _CHUNK]
        return total / len(other)
