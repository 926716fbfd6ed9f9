"""Roots that commit db1a5e1 left keep working."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import densepack
from support import serving
from support.commands import read_json, served

ROOTS = ["forecast", "untimed", "days", "features", "rollback"]


def assert_predicts_as_stored(folder):
    found = densepack.load(folder / "root").predict(folder / "data.csv")
    stored = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(found[list(stored)], stored, check_dtype=False, rtol=1e-5)


@pytest.mark.parametrize("name", ROOTS)
def test_a_stored_model_predicts_the_same(released, name):
    assert_predicts_as_stored(released(name))


def test_a_stored_forecast_is_served(released):
    folder = released("forecast")
    readings = pd.read_csv(folder / "data.csv").pivot(index="time", columns="sensor")["flow"]
    inputs = {
        "values": json.loads(readings[-24:].T.to_json(orient="values")),
        "sensor": list(readings),
        "time": [readings.index[-1]] * 2,
    }
    with serving.running(folder / "root") as url:
        outputs = serving.ask(f"{url}:predict", {"inputs": inputs})[1]["outputs"]
    stored = pd.read_csv(folder / "predictions.csv")
    assert_allclose(np.ravel(outputs["prediction"]), stored["prediction"], rtol=1e-5)
    assert_allclose(np.reshape(outputs["quantiles"], (-1, 2)), stored[["q10", "q90"]], rtol=1e-5)


@pytest.mark.pipeline
@pytest.mark.parametrize("name", ["forecast", "untimed", "days", "features"])
def test_a_stored_model_is_the_baseline_and_the_warm_start(cli, released, name):
    folder = released(name)
    before = read_json(folder / "root/summary.json")
    unmoved = ["model.warm_start=served", "model.epochs=1", "model.learning_rate=1e-12"]
    cli("run", folder / "config.yaml", *(f"--set={setting}" for setting in unmoved)).ok()

    after = read_json(folder / "root/summary.json")
    assert after["rows"] == before["rows"] and after["drift"] == []
    assert {key: after["baseline_metrics"][key] for key in before["metrics"]} == pytest.approx(
        before["metrics"], abs=1e-4
    )
    assert len(served(folder / "root")) == 2
    found = densepack.load(folder / "root").predict(folder / "data.csv")["prediction"]
    stored = pd.read_csv(folder / "predictions.csv")["prediction"]
    pd.testing.assert_series_equal(found, stored, check_dtype=False, rtol=0.005)


@pytest.mark.pipeline
def test_a_stored_rollback_is_listed_and_lasts(cli, released):
    folder = released("rollback")
    first, second, copy = json.loads(cli("versions", folder / "root", "--json").ok().out)
    assert second["rolled_back"] and copy["served"] and copy["restores"] == first["version"]
    assert second["changes"] == {"model.seed": 1}
    result = cli("run", folder / "config.yaml", "--set=model.seed=1").ok()
    assert f"version {second['version']}, which was rolled back" in result.out
    assert_predicts_as_stored(folder)


@pytest.mark.parametrize("name", ROOTS)
def test_a_stored_model_is_monitored(cli, released, name):
    folder = released(name)
    found = json.loads(cli("monitor", folder / "root", folder / "data.csv", "--json").ok().out)
    if name in ("forecast", "untimed"):  # What it has not learned is its eval period.
        assert found["metrics"]["mae"] == pytest.approx(found["expected"]["mae"], rel=0.02)
        return
    data, stored = pd.read_csv(folder / "data.csv"), pd.read_csv(folder / "predictions.csv")
    labels = data["kind"][:: 24 if name == "days" else 1].to_numpy()
    assert found["metrics"]["accuracy"] == pytest.approx((stored["prediction"] == labels).mean())
    assert len(found["by_day"]) == {"days": 30, "features": 150, "rollback": 0}[name]
    data["kind"] = data["kind"].map({"rest": "work", "work": "rest"})
    data.to_csv(folder / "swapped.csv", index=False)
    assert cli("monitor", folder / "root", folder / "swapped.csv").status == 3


def test_a_model_of_days_names_a_sensor_that_has_fallen_silent(cli, released):
    folder = released("days")
    data = pd.read_csv(folder / "data.csv").query("sensor == 'north' or time < '2024-01-28'")
    data.to_csv(folder / "stopped.csv", index=False)
    found = json.loads(cli("monitor", folder / "root", folder / "stopped.csv", "--json").ok().out)
    assert found["broken"] == ["south is silent from 2024-01-28 00:00:00 to 2024-01-30 23:00:00"]


@pytest.mark.parametrize("command", ["predict", "monitor"])
def test_a_model_of_days_warns_of_a_day_that_is_not_over(cli, released, command):
    folder = released("days")
    data = pd.read_csv(folder / "data.csv")
    times = pd.DatetimeIndex(data["time"])
    opening_hours = times.hour < np.where(times.weekday == times[-1].weekday(), 10, 18)
    for lines, is_said in (data["time"] < "2024-01-30 03", True), (opening_hours, False):
        data[lines].to_csv(folder / "part.csv", index=False)
        said = cli(command, folder / "root", folder / "part.csv").err
        assert ("that day is not whole" in said) == is_said
