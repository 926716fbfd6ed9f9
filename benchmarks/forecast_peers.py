"""What people would use on the Los Angeles speeds in place of densepack. Each prints its MAE."""

import sys

import numpy as np
import pandas
from measuring import hide_dask
from public_data import LOS_ANGELES

TRAINED, FIRST_TESTED, STEPS = 1612, 1623, 12


def boosted_trees(speeds):
    """One model for each step, on the window less its last value, that value, time and sensor."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    def cases(origins):
        windows = speeds[origins[:, None] + np.arange(1 - STEPS, STEPS + 1)].swapaxes(1, 2)
        windows = windows.reshape(-1, 2 * STEPS)
        changes, sensors = windows - windows[:, STEPS - 1 : STEPS], np.arange(speeds.shape[1])
        others = (
            windows[:, STEPS - 1],
            origins.repeat(len(sensors)) % 288,
            np.resize(sensors, len(windows)),
        )
        return np.column_stack([changes[:, :STEPS], *others]), changes[:, STEPS:]

    x, y = cases(np.arange(STEPS - 1, TRAINED - STEPS))
    held, actual = cases(np.arange(FIRST_TESTED, len(speeds) - STEPS))
    models = (HistGradientBoostingRegressor(loss="absolute_error").fit(x, step) for step in y.T)
    return np.abs(np.column_stack([model.predict(held) for model in models]) - actual).mean()


def mlforecast(speeds):
    """One LightGBM for each step, on twelve lags, the time of day and the sensor."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast

    times = pandas.date_range("2012-03-01", periods=len(speeds), freq="5min", name="ds")
    lines = pandas.DataFrame(speeds, times).melt(
        var_name="unique_id", value_name="y", ignore_index=False
    )
    lines = lines.reset_index().astype({"unique_id": int})
    model = MLForecast(
        {"trees": LGBMRegressor(objective="l1", verbosity=-1)},
        "5min",
        range(1, STEPS + 1),
        date_features=["hour", "minute"],
    )
    model.fit(lines[lines.ds < times[TRAINED]], static_features=["unique_id"], max_horizon=STEPS)
    # Its cross-validation would cut the windows anew for each of the 381 origins.
    rows = model.preprocess(lines, static_features=["unique_id"], max_horizon=STEPS).dropna()
    rows = rows[rows.ds > times[FIRST_TESTED]]
    found = [
        model.models_["trees"][n].predict(rows[model.ts.features_order_]) for n in range(STEPS)
    ]
    return np.abs(np.column_stack(found) - rows[[f"y{n}" for n in range(STEPS)]].to_numpy()).mean()


if __name__ == "__main__":
    hide_dask()
    error = globals()[sys.argv[1]](pandas.read_csv(LOS_ANGELES["path"]).to_numpy())
    with open(sys.argv[2], "w") as out:
        print(f"{error:.3f}", file=out)
