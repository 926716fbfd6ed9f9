"""A forecaster's problem and cases, made by hand."""

import numpy as np

from densepack.modeling.forecasting.base import Cases, Problem
from densepack.settings.model import Model

NONE = np.zeros(0, int)
PROBLEM = Problem(
    model=Model(loss="mse"),
    horizon=1,
    lags=2,
    reach=2,
    cases=1000,
    series=1,
    targets=1,
    seasons={},
    cycles=(),
    is_short=False,
    steps_a_day=24,
    known=NONE.reshape(0, 1),
    sides=NONE,
    clock=NONE,
    calendar={},
    log_dir="",
)


def cases_of(features, actual):
    zeros, actual = np.zeros(len(actual), np.int32), np.float32(actual).reshape(len(actual), -1)
    features = np.float32(features)
    return Cases(features, zeros, zeros, actual[:, :, None][:, :, :0], features, zeros > 0, actual)
