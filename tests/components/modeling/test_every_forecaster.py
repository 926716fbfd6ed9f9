"""What must hold for every forecaster, and for their blend, on random panels."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from densepack.modeling.forecasting import forecasters, intervals, selection
from densepack.modeling.forecasting.base import Forecaster
from support import serving
from support.pretrained import tiny
from support.tables import long_form, waves
from support.training import loaded

pytestmark = [
    pytest.mark.pipeline,
    pytest.mark.usefixtures("small_trials"),
    pytest.mark.filterwarnings("ignore::UserWarning"),  # Short and new series are ordinary here.
]

HISTORY, HORIZON, SPLIT = 48, 6, 400
TIMES = pd.date_range("2024-01-01", periods=480, freq="60min", name="time")
VALUES, KNOWN = ["flow", "speed"], ["east", "north", "south"]
SERIES = {"time": "time", "key": "sensor", "values": VALUES}
DATA = {
    "series": SERIES,
    "window": {"history": HISTORY, "horizon": HORIZON},
    "split": {"at": str(TIMES[SPLIT])},
}
OUTPUTS = [f"{kind}_{value}" for value in VALUES for kind in ("prediction", "q10", "q90")]
SEEDS = st.integers(0, 10**6)
REAL = "amazon/chronos-2"
KINDS = [
    *forecasters.FORECASTERS,
    selection.Blend,
    "tiny",
    pytest.param(REAL, marks=pytest.mark.slow),
]


def panel(seed, names, noise=2.0):
    """Each value has a daily wave of its own height and phase, on a level of its own."""
    rng, shape = np.random.default_rng(seed), (len(names), 1, len(VALUES))
    turns = 2 * np.pi * (np.arange(len(TIMES))[:, None] % 24 / 24 + rng.random(shape))
    cells = rng.uniform(50, 90, shape) + rng.uniform(8, 12, shape) * np.sin(turns)
    cells = cells + noise * rng.normal(size=cells.shape)
    index = pd.MultiIndex.from_product([names, TIMES], names=["sensor", "time"])
    return pd.DataFrame(cells.reshape(-1, len(VALUES)), index, VALUES).reset_index()


PANEL = panel(0, KNOWN)
PANEL.loc[[30, 31, 200, len(TIMES) - 3], "flow"] = np.nan


def trained(folder, kind, lines, data):
    """Trains with the choice fixed on the last candidate of one kind, which is its richest."""

    def choose(trials, *_):
        *_, (linear, _), (last, _) = trials[:1] + trials
        return kind(last.problem, (linear, last), (0.4, 0.6)) if kind is selection.Blend else last

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "choose", choose)
        patch.setattr(intervals, "_MOST_STEPS", 60)  # A long training magnifies float32's rounding.
        if isinstance(kind, str):  # The pretrained model then makes the whole forecast.
            patch.setattr(forecasters, "FORECASTERS", [forecasters.naive.Naive])
            patch.setattr(selection, "blended", lambda *_: [0, 1])
            source = kind if kind == REAL else tiny(folder / kind)
            return loaded(folder, lines, data, quantiles=[0.1, 0.9], pretrained=source)
        if kind is not selection.Blend:
            patch.setattr(kind, "suits", lambda problem: True)
            patch.setattr(forecasters, "FORECASTERS", [kind])
        return loaded(folder, lines, data, epochs=2, quantiles=[0.1, 0.9])


def forecasts(model, lines, **times):
    return model.predict(lines, **times).set_index(["sensor", "time"])[OUTPUTS].sort_index()


def times(lines, sensor, factor):
    own = lines["sensor"] == sensor
    return lines.assign(**{name: lines[name].mask(own, lines[name] * factor) for name in VALUES})


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: getattr(kind, "__name__", kind))
def plain(request, tmp_path_factory):
    def train(lines, data=DATA):
        return trained(tmp_path_factory.mktemp("model"), request.param, lines, data)

    model = train(PANEL)
    return SimpleNamespace(
        kind=request.param, train=train, model=model, forecasts=forecasts(model, PANEL)
    )


def test_training_is_moved_by_no_unit_name_order_or_later_reading(plain):
    names = {"east": "Zürich", "north": "NA", "south": "a\nb"}
    # Fitting trees or a network magnifies float32's last digit, which a power of two leaves alone.
    is_touchy = plain.kind in (forecasters.network.Network, forecasters.trees.Trees)
    factor, shift, slack = (2.0**27, 0, 1e-3) if is_touchy else (1e8, -3e9, 0.1)
    if plain.kind in (forecasters.smoothing.Smoothing, selection.Blend):
        shift = 0  # A season that grows with the level depends on where zero lies.
    lines = times(PANEL, "north", factor)
    lines.loc[lines["sensor"] == "north", VALUES] += shift
    lines = lines.replace({"sensor": names}).sample(frac=1, random_state=0)
    later = panel(1, ["Zürich", "NA", "late"], noise=500).query("time >= @TIMES[@SPLIT]")
    disturbed = pd.concat([lines[lines["time"] < TIMES[SPLIT]], later])
    model = plain.train(disturbed, DATA | {"series": SERIES | {"values": VALUES[::-1]}})
    found = forecasts(model, lines).rename({new: old for old, new in names.items()}).sort_index()
    found.loc["north"] = (found.loc["north"].to_numpy() - shift) / factor
    assert_allclose(found, plain.forecasts, atol=slack)  # Each series swings by about 20.


@settings(max_examples=5)
@given(seed=SEEDS, power=st.integers(-8, 8))
def test_a_new_series_in_another_unit_has_its_forecasts_in_that_unit(plain, seed, power):
    lines = pd.concat([PANEL, panel(seed, ["new", "other"])])
    expected = forecasts(plain.model, lines)
    found = forecasts(plain.model, times(lines, "new", 3.0**power))
    found.loc["new"] = found.loc["new"].to_numpy() / 3.0**power
    assert_allclose(found, expected, atol=0.1)
    assert found.drop("new").equals(expected.drop("new"))


@settings(max_examples=5)
@given(seed=SEEDS, origin=st.integers(SPLIT, len(TIMES) - 2 * HORIZON))
def test_nothing_after_an_origin_changes_the_forecast_from_it(plain, seed, origin):
    lines = pd.concat([PANEL, panel(seed, ["new"])], ignore_index=True)
    lines.loc[lines["time"].isin(TIMES[origin - 1 : origin + 1]), "speed"] = np.nan
    is_later = lines["time"] > TIMES[origin]
    expected = forecasts(plain.model, lines[~is_later])
    lines.loc[is_later, VALUES] = np.random.default_rng(seed).normal(0, 1e4, (is_later.sum(), 2))
    assert_allclose(forecasts(plain.model, lines, at=TIMES[origin]), expected, rtol=1e-5)
    backtest = plain.model.predict(lines, start=TIMES[SPLIT])
    own = backtest[backtest["origin"] == TIMES[origin].isoformat()]
    assert_allclose(own.sort_values(["sensor", "time"])[OUTPUTS], expected, rtol=1e-5)


@settings(max_examples=5)
@given(seed=SEEDS, constant=st.sampled_from([0, -3.5, 7e6]))
def test_a_constant_and_a_clean_season_go_on(plain, seed, constant):
    lines = panel(seed, ["east", "new", "flat"], noise=0)
    lines.loc[lines["sensor"] == "flat", VALUES] = constant
    found = forecasts(plain.model, lines)[["prediction_flow", "prediction_speed"]]
    a_day_earlier = lines[lines["time"].isin(TIMES[-24:][:HORIZON])].sort_values(["sensor", "time"])
    assert_allclose(found, a_day_earlier[VALUES], rtol=1e-5)


@settings(max_examples=2)
@given(seed=SEEDS)
def test_a_new_series_does_as_well_as_a_naive_baseline_and_is_less_sure_early(plain, seed):
    lines = panel(seed, [f"new {number:03}" for number in range(200)])
    flow = lines["flow"].to_numpy().reshape(200, -1)
    actual, widths = flow[:, SPLIT:][:, :HORIZON], []
    for length in 3, HISTORY:
        found = forecasts(plain.model, lines[lines["time"].isin(TIMES[SPLIT - length : SPLIT])])
        naive = [flow[:, SPLIT - 1, None], flow[:, SPLIT - 24 :][:, :HORIZON]][: 1 + (length > 24)]
        error = np.abs(found["prediction_flow"].to_numpy() - actual.ravel()).mean()
        best = min(np.abs(baseline - actual).mean() for baseline in naive)
        assert error <= 1.001 * best or (plain.kind == "tiny" and length > 3)  # It is random.
        widths.append((found["q90_flow"] - found["q10_flow"]).mean())
    assert widths[0] > widths[1]


def test_predict_load_serve_and_the_saved_model_agree(plain, cli, saved):
    expected, folder = plain.forecasts.to_numpy(), plain.model.folder
    rows = pd.DataFrame(cli("predict", folder, saved(PANEL.to_csv(index=False))).rows)
    assert_allclose(rows[OUTPUTS].astype(float), expected, rtol=1e-5)

    readings = PANEL[VALUES].to_numpy(np.float32).reshape(len(KNOWN), len(TIMES), -1)
    history = len(plain.model.columns) // len(VALUES)
    readings = np.pad(readings, [(0, 0), (history, 0), (0, 0)], constant_values=np.nan)
    values = readings[:, -history:].swapaxes(1, 2).reshape(len(KNOWN), -1)
    sides = {"sensor": KNOWN, "time": [TIMES[-1].isoformat()] * len(KNOWN)}
    signature = tf.saved_model.load(folder).signatures["serving_default"]
    answers = [signature(values=values, **{n: tf.constant(c) for n, c in sides.items()})]
    with serving.running(folder) as url:
        reply = serving.ask(f"{url}:predict", {"inputs": {"values": values.tolist(), **sides}})
    for answer in *answers, reply[1]["outputs"]:
        found = np.concatenate([np.expand_dims(answer["prediction"], 3), answer["quantiles"]], 3)
        assert_allclose(found.reshape(expected.shape), expected, rtol=1e-5)


class Drift(Forecaster):
    """A new forecaster: each series goes on as it did over the window."""

    name = "drift"

    def predict(self, cases):
        slope = -cases.features[:, :1] / (self.problem.lags - 1)
        return slope * tf.range(1.0, self.problem.horizon + 1)


def test_a_new_forecaster_is_one_class_and_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(forecasters, "FORECASTERS", [forecasters.naive.Naive, Drift])
    line = pd.DataFrame({"north": 3.0 * np.arange(300)}, waves(300).index)
    data = {"series": SERIES | {"values": "flow"}, "window": {"history": 24, "horizon": 6}}
    model = loaded(tmp_path, long_form(line).reset_index(), data)
    assert "the forecaster is drift" in (tmp_path / "run/curves.json").read_text()
    row = {"values": list(range(0, 48, 2)), "sensor": "north", "time": "2024-02-01T00:00"}
    with serving.running(model.folder) as url:
        reply = serving.ask(f"{url}:predict", {"instances": [row]})[1]
    assert_allclose(reply["predictions"], [[48, 50, 52, 54, 56, 58]], rtol=1e-5)
