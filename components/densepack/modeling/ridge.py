"""Ridge regression whose penalty is chosen by leave-one-out error, at the cost of one fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

PENALTIES = np.geomspace(1e-4, 1e3, 22)  # for features whose variances add up to about 1
BATCH_PENALTIES = np.geomspace(1e-2, 1e2, 5)
_PULL = 0.1
_REFILLS = 10
_HELD_OUT_EVERY = 11


@dataclass
class Solution:
    """A fitted linear map, and how it does on rows that it has not seen."""

    coefficients: np.ndarray  # [features, outputs]
    intercept: np.ndarray  # [outputs]
    held_out: np.ndarray  # [rows, outputs]: each row's prediction by a fit without that row
    errors: np.ndarray  # [rows]: the weighted squared error of that prediction
    curve: list[float]  # the mean of those errors at each penalty


def solve(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Solution:
    """Fits `[rows, features]` to `[rows, outputs]`. A NaN target has no influence on the fit."""
    weights = weights.astype(np.float64) / weights.mean()
    root, used = np.sqrt(weights)[:, None], features.any(axis=0)
    centre = weights @ features[:, used] / len(features)
    design = (features[:, used] - centre) * root
    basis, spectrum = _left_singular(design)
    observed = ~np.isnan(targets)

    def fit(filled: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the fitted values, and the mean of the targets."""
        mean = weights @ filled / len(filled)
        shrunk = (spectrum / (spectrum + penalty))[:, None] * (basis.T @ ((filled - mean) * root))
        return basis @ shrunk / root + mean, mean

    def trial(filled: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's leave-one-out prediction and its error."""
        leverage = squared_basis @ (spectrum / (spectrum + penalty)) + weights / len(weights)
        residual = (filled - fit(filled, penalty)[0]) / np.maximum(1 - leverage, 1e-9)[:, None]
        return filled - residual, weights * (observed * residual**2).mean(axis=1)

    squared_basis = basis**2
    filled, penalty = np.nan_to_num(targets).astype(np.float64), 1.0
    # A gap that holds its own prediction pulls on nothing, so refilling tends to leaving it out.
    for _ in range(1 if observed.all() else 2):
        for _ in range(0 if observed.all() else _REFILLS):
            filled = np.where(observed, targets, trial(filled, penalty)[0])
        curve = [float(trial(filled, candidate)[1].mean()) for candidate in PENALTIES]
        penalty = PENALTIES[np.argmin(curve)]

    fitted, mean = fit(filled, penalty)
    coefficients = np.zeros((len(used), targets.shape[1]))
    coefficients[used] = design.T @ ((filled - fitted) * root) / penalty
    return Solution(
        coefficients, mean - centre @ coefficients[used], *trial(filled, penalty), curve
    )


def solve_in_batches(
    batches: Iterable[tuple[np.ndarray, ...]],
) -> tuple[Solution, np.ndarray, np.ndarray]:
    """Fits rows that are too many to hold, given as features, targets and weights with no NaN.

    Some rows of each batch are held out to choose the penalty. Returns the solution, whose
    `held_out` is for those rows alone, with their targets and their weights.
    """
    gram, moment, aside = None, np.zeros(1), []
    for features, targets, weights in batches:
        features = np.pad(features, [(0, 0), (0, 1)], constant_values=1)
        held = np.arange(len(features)) % _HELD_OUT_EVERY == 0
        aside.append((features[held], targets[held], weights[held]))
        root = np.sqrt(weights[~held, None], dtype=np.float32)
        design = features[~held] * root
        # Each batch's product is float32, which is twice as fast, and their sum is float64.
        product = linalg.blas.ssyrk(1, design.T)
        gram = product.astype(np.float64) if gram is None else np.add(gram, product, out=gram)
        moment = moment + design.T @ (targets[~held] * root)
    assert gram is not None
    features, targets, weights = map(np.concatenate, zip(*aside, strict=True))
    maps, errors, diagonal = [], [], gram.diagonal().copy()
    for penalty in BATCH_PENALTIES:
        np.fill_diagonal(gram, diagonal + np.append(np.full(len(gram) - 1, penalty), 0))
        try:
            maps.append(
                linalg.cho_solve(
                    linalg.cho_factor(gram, check_finite=False), moment, check_finite=False
                )
            )
        except linalg.LinAlgError:  # The penalty is lost in float32's rounding.
            maps.append(np.zeros_like(moment))
        errors.append(
            weights * ((features @ maps[-1].astype(np.float32) - targets) ** 2).mean(axis=1)
        )
    curve = [float(error.mean()) for error in errors]
    found = maps[best := int(np.argmin(curve))]
    return Solution(found[:-1], found[-1], features @ found, errors[best], curve), targets, weights


def _left_singular(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the left singular vectors and squared values, through the smaller Gram matrix."""
    wide = len(design) <= design.shape[1] or not design.size
    spectrum, vectors = np.linalg.eigh(design @ design.T if wide else design.T @ design)
    kept = spectrum > 1e-9
    spectrum, vectors = spectrum[kept], vectors[:, kept]
    return (vectors if wide else design @ (vectors / np.sqrt(spectrum))), spectrum


def choose(trials: list[Solution]) -> int:
    """Returns the best trial's index if it beats the first by two standard errors, and else 0."""
    best = int(np.argmin([trial.errors.mean() for trial in trials]))
    gain = trials[0].errors - trials[best].errors
    return best if gain.mean() > 2 * gain.std() / np.sqrt(len(gain)) else 0


def sharpness(scores: np.ndarray, one_hot: np.ndarray, weights: np.ndarray) -> float:
    """Returns the factor that makes the best logits of held-out scores.

    The truth is softened by one row's worth of doubt, or separable classes would ask for infinity.
    """
    doubt = 1 / (len(scores) + 1)
    truth = (one_hot * (1 - doubt) + doubt / one_hot.shape[1]) * weights[:, None]
    factors = np.geomspace(0.5, 200, 60)
    losses = [-(truth * special.log_softmax(scores * factor, axis=1)).sum() for factor in factors]
    return float(factors[np.argmin(losses)])


def calibration(
    scores: np.ndarray, one_hot: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `[classes, classes]` matrix and the offsets that make the best logits of scores.

    Least squares lets a class that lies between two others be masked by them, and this undoes that.
    It is a logistic regression that starts from, and is drawn towards, the `sharpness` alone.
    """
    classes, scores = one_hot.shape[1], np.pad(scores, [(0, 0), (0, 1)], constant_values=1)
    start = sharpness(scores[:, :-1], one_hot, weights) * np.eye(classes + 1, classes)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(start.shape)
        logs = special.log_softmax(scores @ (start + change), axis=1)
        slope = scores.T @ ((np.exp(logs) - one_hot) * weights[:, None]) + _PULL * change
        return _PULL / 2 * flat @ flat - weights @ (one_hot * logs).sum(axis=1), slope.ravel()

    found = optimize.minimize(
        loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    matrix = start + found.x.reshape(start.shape)
    return matrix[:-1], matrix[-1]
