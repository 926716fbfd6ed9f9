import numpy as np
import pytest
from numpy.testing import assert_allclose

from densepack.modeling import probabilities, ridge

NAN = np.nan


@pytest.mark.parametrize("features", [5, 60])
def test_ridge_matches_scikit_learn_and_true_leave_one_out(features):
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(30, features)), rng.uniform(0.5, 2, 30)
    y, weights = x[:, :2] + rng.normal(3, 1, (30, 2)), weights / weights.mean()
    solution = ridge.solve(x, y, weights)
    model = Ridge(ridge.PENALTIES[np.argmin(solution.curve)])
    assert_allclose(
        x @ solution.coefficients + solution.intercept,
        model.fit(x, y, weights).predict(x),
        atol=1e-6,
    )
    assert_allclose(
        solution.held_out[:1], model.fit(x[1:], y[1:], weights[1:]).predict(x[:1]), atol=1e-6
    )


def test_ridge_leaves_gaps_in_the_targets_out():
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = 5 + x[:, :2] * 2
    solution = ridge.solve(x, np.where(np.arange(200)[:, None] % 4 == [0, 1], NAN, y), np.ones(200))
    assert_allclose(x @ solution.coefficients + solution.intercept, y, atol=1e-3)


def test_the_forecasts_linear_map_matches_scikit_learn_for_both_losses():
    from sklearn.linear_model import QuantileRegressor, Ridge

    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    y = (x @ [1, -2, 0.5] + rng.standard_cauchy(600).clip(-200, 200))[:, None]
    squares = Ridge(0.1 * 600, fit_intercept=False).fit(x, y).coef_.T
    assert_allclose(ridge.Ridge(x).fit(y, 0.1, "mse"), squares, rtol=1e-5)
    median = QuantileRegressor(alpha=0, fit_intercept=False).fit(x, y[:, 0]).coef_
    assert_allclose(ridge.Ridge(x).fit(y, 1e-6, "mae")[:, 0], median, atol=0.1)


def test_ridge_in_batches_matches_scikit_learn():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    x, weights = np.float32(rng.normal(size=(220, 20))), np.float32(rng.uniform(0.5, 2, 220))
    y, kept = x[:, :2] + rng.normal(3, 1, (220, 2)), np.arange(220) % 11 > 0
    batches = [(x[rows], y[rows], weights[rows]) for rows in np.split(np.flatnonzero(kept), 2)]
    solution = ridge.solve_in_batches(batches, (x[~kept], y[~kept], weights[~kept]))
    model = Ridge(ridge.BATCH_PENALTIES[np.argmin(solution.curve)]).fit(
        x[kept], y[kept], weights[kept]
    )
    assert_allclose(solution.coefficients, model.coef_.T, atol=1e-4)
    assert_allclose(solution.held_out, model.predict(x[~kept]), atol=1e-4)


def test_calibration_finds_a_class_that_least_squares_masks():
    x = np.random.default_rng(0).uniform(-1, 1, (900, 1))
    labels = np.digitize(x[:, 0], [-1 / 3, 1 / 3])
    one_hot, weights = np.eye(3)[labels], np.ones(900)
    scores = ridge.solve(x, one_hot, weights).held_out
    matrix, offsets = probabilities.calibration(scores, one_hot, weights)
    assert (scores.argmax(axis=1) == labels).mean() < 0.75
    assert ((scores @ matrix + offsets).argmax(axis=1) == labels).mean() > 0.95
