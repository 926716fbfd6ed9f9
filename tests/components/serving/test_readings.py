"""Forecasts from readings that are finer, shorter, otherwise written or broken."""

import warnings
from base64 import b64encode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import saved_model_pb2

from support import serving
from support.tables import INPUTS, REPOSITORY, broken, long_form, waves
from support.training import loaded

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]

WIDE = waves(24 * 21, [f"s{n:02}" for n in range(20)])
LONG = {"time": "time", "key": "sensor", "values": "flow"}


def linear(folder, frame, series, history=24, horizon=3, architecture="linear"):
    data = {"series": series, "window": {"history": history, "horizon": horizon}}
    return loaded(folder, frame, data, architecture=architecture)


def predicted(model, data, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lines = model.predict(data, **options)
    return lines, " ".join(str(w.message) for w in caught if w.category is UserWarning)


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    series = LONG | {"every": "1h", "aggregate": "sum"}
    return linear(tmp_path_factory.mktemp("sums"), long_form(WIDE).reset_index(), series)


def test_hourly_sums_are_forecast_from_five_minute_lines_without_the_unfinished_hour(sums):
    times = pd.date_range(WIDE.index[-48], periods=48 * 12, freq="5min", name="time")
    fine = WIDE.reindex(times, method="ffill") / 12
    found, expected = (sums.predict(long_form(wide)) for wide in (fine[:-5], WIDE[:-1]))
    assert set(found["origin"]) == {"2024-01-21T22:00:00"}
    assert_allclose(found["prediction"], expected["prediction"], rtol=1e-4)


def test_a_new_sensor_is_forecast_from_its_first_readings(sums):
    lines, said = predicted(sums, long_form(pd.DataFrame({"new": [70, 71]}, WIDE.index[:2])))
    assert lines["prediction"].tolist() == pytest.approx([71] * 3, abs=3)
    assert "shorter than a window, and are padded with gaps: new" in said


def test_sensors_that_broke_a_day_ago_are_named_and_no_other(sums):
    assert predicted(sums, long_form(WIDE[-30:]))[1] == ""
    said = predicted(sums, broken(WIDE[-30:], 6, 24))[1]
    assert [name for name in WIDE if name in said] == list(WIDE)[:5]
    assert "s02 has shifted" in said and "s01 is stuck at 0 from 2024-01-21 00:00:00" in said
    assert predicted(sums, broken(WIDE, 100, 24))[1] == ""  # No forecast rests on that day.


def test_semicolons_and_decimal_commas_for_a_model_that_was_trained_on_commas(tmp_path, saved):
    wide = WIDE[["s00"]]
    model = linear(tmp_path, wide.reset_index(), {"time": "time", "each": "all"})
    assert model.predict(saved(wide.to_csv(sep=";", decimal=","))).equals(model.predict(wide))


def test_bare_clock_times_are_minutes_as_in_training(tmp_path, saved):
    times = pd.date_range("2024-01-01", periods=600, freq="5min")
    frame = pd.DataFrame({"date": times.date, "clock": times.hour * 100 + times.minute})
    frame["flow"] = np.arange(600) % 7
    model = linear(tmp_path, frame, {"time": ["date", "clock"], "values": "flow"}, history=3)
    assert set(model.predict(saved(frame[:3].to_csv(index=False)))["origin"]) == {
        "2024-01-01T00:10:00"
    }


def test_months_are_forecast_for_their_first_days(tmp_path):
    frame = pd.read_csv(INPUTS / "series/months.csv")
    model = linear(tmp_path, frame, {"time": "Month", "values": "riders"}, architecture="auto")
    assert model.predict(frame)["time"].tolist() == [f"2020-0{m}-01T00:00:00" for m in (1, 2, 3)]
    lines = model.predict(frame, start="2018-01")
    assert (lines["prediction"] - lines["actual"]).abs().mean() < frame[
        "riders"
    ].diff().abs().mean() / 2


def test_the_export_has_no_op_that_older_servers_lack(sums):
    graph = saved_model_pb2.SavedModel.FromString(Path(sums.folder, "saved_model.pb").read_bytes())
    ops = {n.op for f in graph.meta_graphs[0].graph_def.library.function for n in f.node_def}
    assert "SaveV2" in ops and "DisableCopyOnRead" not in ops


@pytest.mark.parametrize("name", ["serve.yaml", "kserve.yaml"])
def test_a_manifests_command_answers_its_probe_and_its_models_address(sums, name):
    spec = next(yaml.safe_load_all((REPOSITORY / "kubeflow" / name).read_text()))["spec"]
    (container,) = (spec.get("predictor") or spec["template"]["spec"])["containers"]
    program, command, _, *flags = container["command"]
    assert (program, command) == ("densepack", "serve")
    assert {"--host=0.0.0.0", f"--port={container['ports'][0]['containerPort']}"} <= set(flags)
    with serving.started(sums.folder, *flags, "--host=127.0.0.1", "--port=0") as url:
        probe = container["readinessProbe"]["httpGet"]["path"]
        assert serving.ask(url.split("/v1")[0] + probe)[0] == serving.ask(url)[0] == 200
    assert name == "serve.yaml" or url.endswith("/v1/models/traffic")  # KServe routes by the name.


def test_a_vertex_container_takes_what_tensorflow_serving_does(sums, monkeypatch):
    route = "/v1/endpoints/1/deployedModels/2"
    given = {"STORAGE_URI": sums.folder, "HTTP_PORT": "0", "HEALTH_ROUTE": route}
    for name, value in (given | {"PREDICT_ROUTE": f"{route}:predict"}).items():
        monkeypatch.setenv(f"AIP_{name}", value)
    lines, values = long_form(WIDE[["s00"]][-24:]).reset_index(), list(WIDE["s00"][-24:])
    expected, last = sums.predict(lines)["prediction"], WIDE.index[-1].isoformat()
    with serving.started("--host=127.0.0.1") as url:
        url = url.split("/v1")[0] + route
        assert serving.ask(url) == (200, {"loaded": True, "version": 1})
        row = {
            "values": values,
            "sensor": ["s00"],
            "time": {"b64": b64encode(last.encode()).decode().strip("=")},
        }
        assert_allclose(
            serving.ask(f"{url}:predict", {"instances": [row]})[1]["predictions"],
            [expected],
            rtol=1e-5,
        )
        inputs = {name: [cell] for name, cell in row.items()} | {"unused": [1]}
        assert_allclose(
            serving.ask(f"{url}:predict", {"inputs": inputs})[1]["outputs"], [expected], rtol=1e-5
        )
        readings = lines.astype({"time": str}).to_dict("records")
        assert len(serving.ask(f"{url}:predict", {"readings": readings})[1]["forecasts"]) == 3


def test_a_value_that_goes_blank_is_named_and_stays_near_its_own_level(tmp_path):
    lines = long_form(WIDE[["s00", "s01", "s02"]]).reset_index()
    lines["speed"] = lines["flow"] + lines["sensor"].map({"s00": 1000, "s01": 2000, "s02": 7000})
    model = linear(tmp_path, lines, LONG | {"values": ["flow", "speed"]})
    level = lines["speed"][lines["sensor"] == "s02"].mean()
    for hours in 8, 24:
        blank = (lines["sensor"] == "s02") & (lines["time"] >= WIDE.index[-hours])
        found, said = predicted(model, lines.assign(speed=lines["speed"].mask(blank)))
        assert f"s02/speed is silent from {WIDE.index[-hours]} to {WIDE.index[-1]}" in said
        assert found["prediction_speed"][-3:].tolist() == pytest.approx([level] * 3, abs=50)


@pytest.mark.parametrize(
    ("at", "origin"),
    [("06:00", "06:00"), ("06:20", "05:00"), ("06:54", "05:00"), ("06:55", "06:00")],
)
def test_at_sums_no_line_from_after_its_time_unless_that_names_the_hour(sums, at, origin):
    times = pd.date_range(WIDE.index[-48], periods=48 * 12, freq="5min", name="time")
    fine, last = WIDE.reindex(times, method="ffill") / 12, f"2024-01-21 {origin[:2]}:55"
    found = sums.predict(long_form(fine), at=f"2024-01-21 {at}")
    assert set(found["origin"]) == {f"2024-01-21T{origin}:00"}
    assert found.equals(sums.predict(long_form(fine[:last])))


def test_at_in_a_quiet_hour_counts_the_absent_lines_before_it(tmp_path):
    lines = long_form(WIDE[["s00", "s01"]]).reset_index()
    lines = lines[lines["time"].dt.hour > 6]
    model, at = linear(tmp_path, lines, LONG | {"every": "1h", "absent": 0}), "2024-01-20T05:00:00"
    found, said = predicted(model, lines, at=at)
    expected = model.predict(lines, start="2024-01-20").query("origin == @at")
    assert_allclose(found["prediction"], expected["prediction"], rtol=1e-5)
    assert said == ""


def test_readings_that_end_in_the_second_pass_of_an_hour_are_forecast_from_there(tmp_path):
    times = pd.date_range(end="2024-10-27T02:00+01:00", periods=len(WIDE), freq="60min")
    times = times.tz_convert("Europe/Berlin").tz_localize(None).rename("time")
    lines = long_form(WIDE[["s00", "s01"]].set_axis(times)).reset_index()
    found, said = predicted(linear(tmp_path, lines, LONG | {"timezone": "Europe/Berlin"}), lines)
    assert (set(found["origin"]), said) == ({"2024-10-27T02:00:00+01:00"}, "")


@pytest.mark.parametrize("hours", [5, 30])
def test_two_wild_readings_are_named_by_what_training_showed(sums, hours):
    wide = WIDE[["s00", "s01"]][-hours:].copy()
    wide.iloc[-2:, 1] = 4294967295
    assert "2 readings lie far from all others" in predicted(sums, long_form(wide))[1]
