import numpy as np
import pytest
from numpy.testing import assert_allclose

from densepack.modeling import ridge
from densepack.modeling.forecasting.linear import Ridge as WindowRidge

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
    assert_allclose(WindowRidge(x).fit(y, 0.1, "mse"), squares, rtol=1e-5)
    median = QuantileRegressor(alpha=0, fit_intercept=False).fit(x, y[:, 0]).coef_
    assert_allclose(WindowRidge(x).fit(y, 1e-6, "mae")[:, 0], median, atol=0.1)
