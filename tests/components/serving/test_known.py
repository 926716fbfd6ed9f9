"""Forecasts that use what is known of the future, and that stay within bounds."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from densepack import InputError, Settings
from densepack.artifacts.examples import Rows
from densepack.artifacts.windows import WindowSpec
from densepack.modeling.forecasting.covariates import KnownScale, OutlierClip
from support.fitting import fit
from support.tables import waves
from support.training import loaded, train_on

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]

RNG = np.random.default_rng(0)
FRAME = waves(600, ["load"]).assign(cold=RNG.normal(size=600), sky=RNG.choice(["sun", "rain"], 600))
FRAME["damp"] = RNG.normal(size=600)
FRAME["load"] += 8 * FRAME["cold"] + 15 * (FRAME["sky"] == "rain")
WINDOW = {"history": 24, "horizon": 6}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    series = {"time": "time", "values": "load", "known": ["cold", "sky"], "holidays": "DE"}
    data = {"series": series, "window": WINDOW, "features": {"damp": "number"}}
    return loaded(
        tmp_path_factory.mktemp("known"), FRAME.reset_index(), data, architecture="linear"
    )


def with_a_future(frame):
    return frame.assign(load=frame["load"].where(frame.index < frame.index[-6]))


def test_the_future_is_the_blank_lines_or_another_file(model, cli, saved):
    lines = model.predict(with_a_future(FRAME))
    assert lines["origin"][0] == FRAME.index[-7].isoformat()
    assert np.abs(lines["prediction"] - FRAME["load"][-6:].to_numpy()).mean() < 4  # Else about 10.
    future = FRAME[-6:].drop(columns=["load", "damp"])
    assert model.predict(FRAME[:-6], future=future).equals(lines)
    paths = saved(FRAME[:-6].to_csv()), saved(future.to_csv(sep=";", decimal=","), "future.csv")
    rows = cli("predict", model.folder, paths[0], "--future", paths[1]).rows
    assert_allclose([float(row["prediction"]) for row in rows], lines["prediction"], rtol=1e-6)


def test_a_known_column_with_nothing_for_the_horizon_is_named(model):
    frame = with_a_future(FRAME)
    with pytest.raises(InputError, match="the known column cold has nothing for the 6 steps"):
        model.predict(frame.assign(cold=frame["cold"].where(frame["load"].notna())))


def test_a_change_moves_only_the_forecasts_that_could_see_it(model):
    def moved(column):
        changed = FRAME.copy()
        changed.loc[FRAME.index[500], column] += 3
        before, after = (model.predict(f, start=FRAME.index[450]) for f in (FRAME, changed))
        origins = before["origin"][before["prediction"] != after["prediction"]]
        return [FRAME.index.get_loc(origin) for origin in (origins.min(), origins.max())]

    assert moved("cold") == [500 - 6, 500 - 6 + 23]
    assert moved("load") == [500, 500 + 23]


@pytest.mark.parametrize(("bounds", "ends"), [(None, (0, np.inf)), ([1, 5], (1, 5))])
def test_forecasts_and_quantiles_stay_within_bounds(tmp_path, bounds, ends):
    frame = (waves(400, ["sold"]) - 50).clip(lower=0)
    data = {"series": {"time": "time", "values": "sold"}, "window": WINDOW}
    options = {"architecture": "linear", "loss": "mse", "quantiles": [0.1, 0.9], "bounds": bounds}
    model = loaded(tmp_path, frame.reset_index(), data, **options)
    found = model.predict(frame, start=frame.index[300])[["prediction", "q10", "q90"]].to_numpy()
    assert found.min() == ends[0] and 4 < found.max() <= ends[1]
    if not bounds:  # A window that has gone below zero shows that it can.
        below = pd.DataFrame({"sold": frame["sold"] - 3})
        assert model.predict(below, start=frame.index[300])["prediction"].min() < -1


def with_a_spike(column, place):
    spiked = FRAME.copy()
    spiked.loc[FRAME.index[place], column] = 4294967295
    return spiked


@pytest.mark.parametrize(("column", "place"), [("cold", -3), ("damp", -7)])
def test_a_covariates_outlier_is_named_and_counts_as_the_highest_of_training(model, column, place):
    highest = FRAME.copy()
    highest.loc[FRAME.index[place], column] = FRAME[column][:394].max()
    with pytest.warns(UserWarning, match=rf"{column} (is|reaches) 4.294967e\+09"):
        found = model.predict(with_a_future(with_a_spike(column, place)))
    assert_allclose(found["prediction"], model.predict(with_a_future(highest))["prediction"], 1e-4)


def test_a_covariates_outlier_in_training_does_not_hide_the_others(model, tmp_path):
    series = {"time": "time", "values": "load", "known": ["cold", "sky"]}
    data, frame = {"series": series, "window": WINDOW}, with_a_spike("cold", 100).reset_index()
    spiked = loaded(tmp_path, frame, data, architecture="linear")
    lines = [one.predict(FRAME, start=FRAME.index[450]) for one in (model, spiked)]
    clean, found = ((one["prediction"] - one["actual"]).abs().mean() for one in lines)
    assert found < 1.15 * clean  # Without the covariate, the error is more than twice as large.


def test_a_sales_price_is_rare_but_only_an_overflow_is_an_outlier():
    prices = np.float32([9.99, 10.49] * 200 + [4.99, 4294967295])[:, None]
    assert_allclose(OutlierClip.of(prices)(prices[-3:]), [[10.49], [4.99], [10.49]])


def test_rounding_does_not_make_a_rare_flag_an_outlier():
    series = {"time": "time", "values": "load", "every": "1h", "known": "fair"}
    settings = Settings(
        data={"series": series, "window": WINDOW}, pack={"scale": "z_score", "per": "column"}
    )
    flags = np.float32(np.arange(2400) % 100 == 0).reshape(100, 1, 24)
    layout = fit(settings.spec, np.hstack([flags[:, 0], flags[:, 0]]))
    rounded = flags + np.float32(1e-9) * np.arange(24, dtype="f")
    scaled = KnownScale.of(WindowSpec.of(settings.data), layout, rounded)(rounded).numpy()
    assert np.ptp(scaled) == pytest.approx(4)  # The unit is a quarter of the range.


def test_at_finds_the_known_values_between_lines_that_lie_far_apart(model):
    frame = FRAME[(FRAME.index.hour > 6) & (FRAME.index.hour < 22)]
    found, expected = (
        model.predict(frame, **{key: time}).query("origin == '2024-01-22T21:00:00'")["prediction"]
        for key, time in (("at", "2024-01-22 21:00"), ("start", "2024-01-22"))
    )
    assert_allclose(found, expected, rtol=1e-5)


def test_a_forecast_without_text_inputs_runs_in_tflite(tmp_path):
    series = {"time": "time", "values": "load", "known": "cold"}
    data = {"series": series, "window": WINDOW, "features": {"time": "none"}}
    model = train_on(
        tmp_path, FRAME.reset_index(), data, tflite=True, quantiles=[0.1, 0.9], epochs=2
    )
    windows = [
        FRAME[["load", "cold"]][end - 24 : end].to_numpy("f").T.ravel() for end in (450, 500)
    ]
    rows = Rows(np.stack(windows))
    rows.values[0, 20] = np.nan
    rows.values[1, :19] = np.nan  # A short history.
    found = tf.lite.Interpreter(str(tmp_path / "model/model.tflite")).get_signature_runner()
    for name, expected in model(rows).items():
        assert_allclose(found(values=rows.values)[name], expected, rtol=1e-4)
