import warnings

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from densepack import InputError
from densepack.artifacts import weights
from densepack.modeling.forecasting import selection
from support import serving
from support.tables import INPUTS, long_form, waves
from support.training import loaded, scored, train_on

pytestmark = pytest.mark.pipeline

DATA = {
    "series": {"time": "time", "each": "all"},
    "window": {"history": 24, "horizon": 6},
    "split": {"at": "2024-01-21 00:00"},
}


def test_nothing_from_the_split_onward_moves_a_fitted_number(tmp_path):
    frame, changed = waves(600), waves(600)
    changed["2024-01-21":] *= 10
    for name, readings in ("plain", frame), ("changed", changed):
        train_on(tmp_path / name, readings.reset_index(), DATA, epochs=2, quantiles=[0.1, 0.9])
    for file in "layout.json", "assets.extra/weights.npz":
        one, other = (tmp_path / name / "model" / file for name in ("plain", "changed"))
        if one.suffix == ".json":
            assert one.read_text() == other.read_text()
        else:
            assert all(map(np.array_equal, np.load(one).values(), np.load(other).values()))


def test_on_random_walks_the_last_reading_is_chosen_and_no_iterator_is_tuned(tmp_path, monkeypatch):
    """A tuned one may hold up a later step when it is collected."""
    tuned, iterate = [], tf.data.Dataset.__iter__
    monkeypatch.setattr(
        tf.data.Dataset,
        "__iter__",
        lambda rows: tuned.append(rows.options().autotune.enabled) or iterate(rows),
    )
    steps = np.random.default_rng(0).normal(size=(600, 2))
    frame = pd.DataFrame(steps.cumsum(axis=0), waves(600).index, ["north", "south"])
    model = train_on(tmp_path, frame.reset_index(), DATA)
    assert set(tuned) == {False}
    history = frame.to_numpy()[-24:].T
    assert_allclose(scored(model, history), history[:, -1:].repeat(6, axis=1), rtol=1e-6)


def test_several_values_with_gaps_and_one_of_them_predicted(tmp_path):
    frame = waves(600, ["speed", "flow"])
    frame["speed"] = 200 - 3 * frame["flow"].shift(6)  # Only the other value's history tells this.
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    data = DATA | {"series": {"time": "time", "values": ["speed", "flow"]}, "label": "speed"}
    model = train_on(tmp_path, frame.reset_index(), data, architecture="linear")
    rows = np.stack([frame.to_numpy()[end - 24 : end].T.ravel() for end in range(500, 590)])
    actual = np.stack([frame["speed"].to_numpy()[end : end + 6] for end in range(500, 590)])
    assert np.nanmean(np.abs(scored(model, rows) - actual)) < 1  # The noise alone would give 2.4.


LONG = DATA | {"series": {"time": "time", "key": "sensor", "values": "flow"}}


def given(name):
    return pd.read_csv(INPUTS / "series" / name, keep_default_na=False, na_values="")


def linear(folder, frame, **series):
    data = {"series": {"time": "time"} | series, "window": {"history": 48, "horizon": 24}}
    return loaded(folder, frame, data, architecture="linear")


def test_shares_beside_bytes_are_forecast_at_their_own_size(tmp_path):
    frame = given("bytes_beside_shares.csv")
    lines = linear(tmp_path, frame, each="all").predict(frame, start="2024-01-25")
    errors = (lines["prediction"] / lines["actual"] - 1).abs().groupby(lines["series"]).mean()
    assert len(errors) == 5 and errors.max() < 0.05


@pytest.mark.parametrize("hours", [200, 600])  # The first is short, and so scaled by window.
def test_a_series_may_be_of_any_size(tmp_path, hours):
    frame = waves(hours, ["plain"])
    frame = frame.assign(huge=1e30 * frame["plain"], tiny=1e-25 * frame["plain"])
    lines = linear(tmp_path, frame.reset_index(), each="all").predict(frame)
    huge, plain, tiny = lines["prediction"].to_numpy(float).reshape(3, -1)
    assert_allclose([huge / 1e30, tiny / 1e-25], [plain, plain], rtol=1e-3)


def test_a_region_named_na_does_not_capture_a_new_one(tmp_path):
    frame = given("regions.csv")
    model = linear(tmp_path, frame, key="region", values="sales")
    new = frame[frame["region"] == "AS"].assign(region="new")
    with pytest.warns(UserWarning, match="region: training did not show new, so"):
        lines = model.predict(pd.concat([frame, new]))
    means = lines.groupby("region")["prediction"].mean()
    assert [means["NA"], means["new"]] == pytest.approx([50_000, 60], rel=0.1)


def test_one_spike_is_named_and_does_not_spoil_the_model(tmp_path):
    spiked = given("one_spike.csv")
    clean = spiked.assign(watts=spiked["watts"].mask(spiked["watts"] > 1e9))
    errors = []
    for name, frame in ("clean", clean), ("spiked", spiked):
        model = linear(tmp_path / name, frame, values="watts")
        lines = model.predict(clean, start="2024-02-15")
        errors.append((lines["prediction"] - lines["actual"]).abs().mean())
    assert errors[1] == pytest.approx(errors[0], rel=0.02)
    with pytest.warns(UserWarning, match=r"watts is 4.294967e\+09 at 2024-01-13 12:00"):
        model.predict(spiked[spiked["time"] < "2024-01-14"])


def test_keys_named_origin_and_time_are_kept(tmp_path):
    frame = given("routes.csv").rename(columns={"time": "when", "destination": "time"})
    model = linear(tmp_path, frame, time="when", key=["origin", "time"], values="trips")
    lines = model.predict(frame)
    assert list(lines) == ["id_origin", "id_time", "origin", "time", "prediction"]
    assert all(set(lines[f"id_{key}"]) == set(frame[key]) for key in ("origin", "time"))


def test_blank_lines_after_the_last_reading_are_the_days_to_forecast(tmp_path):
    frame = given("future_rows.csv")
    times = linear(tmp_path, frame, time="ds", values="y").predict(frame)["time"]
    assert list(times.str.replace("T", " ")) == list(frame["ds"][frame["y"].isna()])


def test_later_rows_with_no_times_need_their_start(tmp_path, cli, saved):
    frame = waves(600).reset_index(drop=True)
    model = linear(tmp_path, frame, time=(), start="2024-01-01", every="1h", each="all")
    assert set(model.predict(frame)["origin"]) == {"2024-01-25T23:00:00"}
    later = saved(frame[-48:].to_csv(index=False))
    assert "with --start" in cli("predict", model.folder, later).err
    rows = cli("predict", model.folder, later, "--start", "2024-03-01").rows
    assert rows[0]["origin"] == "2024-03-02T23:00:00"


def asked(url, sensor="north", time="2024-02-01T12:00:00", values=tuple(range(24))):
    row = {"values": values, "sensor": sensor, "time": time}
    return serving.ask(f"{url}:predict", {"instances": [row]})


def test_serve_reads_keys_offsets_and_blank_windows_as_predict_does(tmp_path):
    wide = waves(600, ["Zürich", "north"])
    data = LONG | {"series": LONG["series"] | {"timezone": "Europe/Berlin"}}
    model = loaded(tmp_path, long_form(wide).reset_index(), data, architecture="mlp", epochs=2)
    in_utc = long_form(wide.tz_localize("Europe/Berlin").tz_convert("UTC"))
    expected = model.predict(long_form(wide))
    pd.testing.assert_frame_equal(model.predict(in_utc), expected)
    with serving.running(model.folder) as url:
        history = list(wide["Zürich"][-24:])
        for key, time in [
            ("Zürich", "2024-01-25T23:00:00"),
            ("Zu\u0308rich\u00a0", "2024-01-25T22:00:00+00:00"),
        ]:
            (found,) = asked(url, key, time, history)[1]["predictions"]
            assert_allclose(found, expected.query("sensor == 'Zürich'")["prediction"], rtol=1e-5)
        status, reply = asked(url, values=[None] * 24)
        assert status == 400 and "no reading in its history" in reply["error"]


def test_an_offset_is_asked_about_if_the_model_has_no_zone(tmp_path):
    model = loaded(tmp_path, long_form(waves(600)).reset_index(), LONG, architecture="linear")
    with pytest.raises(InputError, match="the model's own times had no zone"):
        model.predict(long_form(waves(600).tz_localize("UTC")))
    with serving.running(model.folder) as url:
        assert "had no zone" in asked(url, time="2024-02-01T12:00:00+00:00")[1]["error"]
    with pytest.warns(UserWarning, match="trained on the readings before 2024-01-21 00:00"):
        model.predict(long_form(waves(600)), start="2024-01-10")


def test_the_intervals_of_a_trend_cover_what_was_asked_for(tmp_path):
    noise = np.random.default_rng(0).normal(size=(1500, 2))
    frame = pd.DataFrame(0.05 * np.arange(1500)[:, None] + noise, waves(1500).index, ["a", "b"])
    data = DATA | {"split": {"at": "2024-02-12"}}
    model = loaded(tmp_path, frame.reset_index(), data, quantiles=[0.1, 0.9])
    lines = model.predict(frame, start="2024-02-12")
    assert lines["actual"].between(lines["q10"], lines["q90"]).mean() == pytest.approx(
        0.8, abs=0.05
    )


def test_a_series_that_starts_late_counts_like_any_other(tmp_path):
    frame = waves(600, ["north", "south", "late"])
    frame["late"] = 1e4 * frame["late"].mask(np.arange(600) < 420)
    lines = loaded(tmp_path, frame.reset_index(), DATA).predict(frame, start="2024-01-21")
    errors = (lines["prediction"] - lines["actual"]).abs().groupby(lines["series"]).mean()
    assert (errors / [1e4, 1, 1]).max() < 1.1  # The noise alone gives 0.8, and a day earlier 1.13.


def test_a_warm_start_is_compared_on_unlearned_windows_and_takes_a_new_series(
    tmp_path, monkeypatch
):
    starts, trials = [], selection.trials
    monkeypatch.setattr(
        selection, "trials", lambda *given: starts.append(given[1].compared_start) or trials(*given)
    )
    network = {"architecture": "mlp", "epochs": 1}
    first = loaded(tmp_path / "first", long_form(waves(600)).reset_index(), LONG, **network)
    warm = network | {"warm_start": first.folder}
    loaded(tmp_path / "again", long_form(waves(600)).reset_index(), LONG, **warm)
    more = long_form(waves(900, ["north", "south", "added"])).reset_index()
    later = loaded(tmp_path / "later", more, LONG | {"split": {"at": "2024-02-01"}}, **warm)
    assert [start is not None for start in starts] == [False, False, True]
    assert [len(weights.read(model.folder)[0]) for model in (first, later)] == [1 + 2, 1 + 3]


def test_later_rows_need_their_start_although_they_begin_with_the_same_zeros(tmp_path):
    frame = waves(1200, ["sun"]).reset_index(drop=True)
    frame[:300] = frame[600:900] = 0
    model = linear(tmp_path, frame, time=(), start="2024-01-01", every="1min", each="all")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The nights are taken for a stuck sensor.
        assert set(model.predict(frame[:400])["origin"]) == {"2024-01-01T06:39:00"}
    with pytest.raises(InputError, match="do not start as training's did"):
        model.predict(frame[600:])
