"""The work after the push, with a forecast: the log, `monitor`, `detect` and `:forecast`."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from prometheus_client.parser import text_string_to_metric_families

import densepack
from densepack.core import files
from densepack.serving import forecast_request, rest
from densepack.serving.pushed import PushedModel
from densepack_pipelines import load_config
from densepack_pipelines.runners import local
from support import browser, serving
from support.commands import read_json, served
from support.tables import long_form, waves

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]

TRAINED, NAMES = 30, ["east", "north", "<b>south", "west", "yard"]
WIDE = waves(24 * (TRAINED + 61), NAMES)
COLD = pd.Series(np.random.default_rng(1).normal(size=len(WIDE)).round(2), WIDE.index)
WIDE = WIDE.add(3 * COLD, axis=0).round(2)


def days(first, last, wide=WIDE):
    """Returns those days' lines, and then blank ones that give the next day's weather."""
    past, ahead = wide[24 * first : 24 * (last + 1)], wide[24 * (last + 1) :][:24] * np.nan
    lines = pd.concat([past, ahead]).melt(var_name="sensor", value_name="flow", ignore_index=False)
    return lines.assign(cold=COLD).reset_index()


def write_config(folder):
    series = {"time": "time", "key": "sensor", "values": "flow", "known": "cold"}
    data = {"path": "days", "series": series | {"timezone": "Asia/Tokyo"}}
    data |= {"window": {"history": 48, "horizon": 24}, "eval_fraction": 0.25}
    model = {"architecture": "linear", "quantiles": [0.1, 0.9], "refit": True}
    (path := folder / "config.yaml").write_text(
        json.dumps({"root": "root", "data": data, "model": model})
    )
    return path


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pushed")
    files.write(str(folder / "days/old.csv"), days(0, TRAINED - 1).to_csv(index=False))
    (folder / "root").mkdir()
    assert local.run(load_config(write_config(folder))).pushed
    return folder


@pytest.fixture
def root(pushed, tmp_path):
    shutil.copytree(pushed / "days", tmp_path / "days")
    shutil.copytree(pushed / "root/serving", tmp_path / "root/serving")
    return tmp_path / "root"


def joined_by_pandas(root, wide):
    lines = pd.read_parquet(root / "forecasts").query(f"version == {served(root)[-1].name}")
    actual = long_form(wide).set_index("sensor", append=True)["flow"]
    at = pd.MultiIndex.from_arrays([pd.to_datetime(lines["time"].str[:19]), lines["sensor"]])
    lines = lines.assign(actual=actual.reindex(at).to_numpy()).dropna()
    return lines.assign(error=(lines["prediction"] - lines["actual"]).abs())


@pytest.fixture
def morning(cli, root, tmp_path, monkeypatch):
    """Runs the daily pipeline. To save time, it draws nothing."""
    monkeypatch.setattr("densepack.reporting.monitor_page._chapters", lambda *_: [])
    daily = "--predict", tmp_path / "days", "--out", tmp_path / "next.csv", "--retrain"
    return lambda: cli("run", write_config(tmp_path), *daily)


def test_sixty_days_retrain_for_the_change_alone_and_lose_no_forecast(morning, root, saved):
    wide, late, dead, change, retrained, said = WIDE.copy(), 12, 22, 40, [], {}
    wide.iloc[24 * (TRAINED + dead) : 24 * (TRAINED + dead + 4), 0] = 0
    wide[24 * (TRAINED + change) :] *= 1.5
    for day in range(60):
        for due in {late: [], late + 1: [late, day]}.get(day, [day]):
            saved(days(TRAINED + due, TRAINED + due, wide).to_csv(index=False), f"days/{due}.csv")
        before = len(served(root))
        said[day] = morning().ok()
        retrained += [day] * (len(served(root)) - before)
    assert retrained and change == retrained[0] and retrained[-1] < change + 7
    assert [day for day in said if "the data has not advanced" in said[day].out] == [late]
    assert "east is stuck at 0" in said[dead + 1].err
    log = pd.read_parquet(root / "forecasts").drop_duplicates(["sensor", "origin", "time"])
    due = [f"{wide.index[24 * (TRAINED + day)]:%F}" for day in range(60) if day != late]
    assert log.groupby(log.origin.str[:10]).prediction.count().to_dict() == dict.fromkeys(due, 120)


def test_the_alert_ends_after_a_lasting_change_of_shape(morning, root, saved):
    wide, alerts = WIDE.copy(), []
    second_peak = 6 * np.sin(np.arange(len(wide)) * np.pi / 6)
    wide[24 * (TRAINED + 1) :] += second_peak[24 * (TRAINED + 1) :, None]
    for day in range(TRAINED, TRAINED + 10):
        saved(days(day, day, wide).to_csv(index=False), f"days/{day}.csv")
        alerts.append("Degraded" in morning().out)
    assert alerts[:2] == [False, True] and not any(alerts[-4:]), alerts
    newest = read_json(root / "monitor.json")
    assert newest["metrics"]["mae"] < 2 < newest["trivial_metrics"]["mae"]  # The noise gives 0.8.


def test_failed_sensors_train_nothing(morning, root, saved):
    wide = WIDE.copy()
    wide[24 * (TRAINED + 1) :] = 0
    saved(days(TRAINED, TRAINED + 8, wide).to_csv(index=False), "days/new.csv")
    saved(days(TRAINED + 9, TRAINED + 9, wide).to_csv(index=False), "later.csv")
    morning()
    (root.parent / "later.csv").rename(root.parent / "days/later.csv")
    result = morning()
    assert result.status == 3 and "the sensors are at fault" in result.out
    assert read_json(root / "monitor.json")["cause"] == "sensors" and len(served(root)) == 1


def test_the_figures_of_an_alert_are_those_of_the_log(cli, root, saved):
    wide = WIDE.copy()
    later = slice(24 * (TRAINED + 3), None)
    wide[later] += np.random.default_rng(2).normal(0, 2, wide[later].shape).round(2)
    path = saved(days(TRAINED - 3, TRAINED + 4, wide).to_csv(index=False))
    for day in range(TRAINED, TRAINED + 4):
        cli("predict", root, path, "--log", "--at", wide.index[24 * day + 23]).ok()
    assert cli("monitor", root, path).status == 3
    found = read_json(root / "monitor.json")
    lines = joined_by_pandas(root, wide)
    assert found["cause"] == "model"
    assert found["degraded"] and "times that of the eval period" in found["reason"]
    assert found["expected"] == read_json(served(root)[0] / "assets.extra/version.json")["metrics"]
    covered = lines["actual"].between(lines["q10"], lines["q90"]).mean()
    assert found["metrics"]["mae"] == pytest.approx(lines["error"].mean(), rel=1e-5)
    assert found["metrics"]["coverage"] == pytest.approx(covered, abs=1e-3)
    for name, groups in ("by_day", lines["time"].str[:10]), ("by_series", lines["sensor"]):
        errors = {group: metrics["mae"] for group, metrics in found[name].items()}
        assert errors == pytest.approx(lines["error"].groupby(groups).mean().to_dict(), rel=1e-5)


def test_broken_sensors_are_no_reason_to_retrain_but_a_shift_of_all_is(cli, root, saved):
    wide, last = WIDE.copy(), slice(24 * (TRAINED + 4), None)
    wide.iloc[last, 0], wide.iloc[last, 2] = 0, 1.6 * wide.iloc[last, 2]
    path = saved(days(TRAINED - 3, TRAINED + 5, wide).to_csv(index=False))
    found = json.loads(cli("monitor", root, path, "--json").ok().out)
    assert found["metrics"]["mae"] > 3 * found["expected"]["mae"] and not found["degraded"]
    assert sorted(text.split()[0] for text in found["broken"]) == ["<b>south", "east"]
    assert min(found["by_day"]) == str(WIDE.index[24 * TRAINED].date())  # It learned those before.
    for width in 1200, 400:
        with browser.opened(root / "monitor.html", width) as page:
            assert "mae by day" in browser.pictures(page)
            assert "<b>south has shifted" in page.find_element("tag name", "body").text
            assert page.execute_script("return document.body.scrollWidth <= innerWidth")

    wide = WIDE.copy()
    wide[last] *= 1.6
    assert (
        cli("monitor", root, saved(days(TRAINED, TRAINED + 4, wide).to_csv(index=False))).status
        == 3
    )


def test_a_silence_that_ended_before_the_scored_period_is_not_listed(cli, root, saved):
    wide = WIDE.copy()
    wide.iloc[24 * TRAINED - 66 : 24 * TRAINED - 36, 0] = np.nan
    wide.iloc[24 * (TRAINED + 2) : 24 * (TRAINED + 2) + 30, 1] = np.nan
    path = saved(days(TRAINED - 5, TRAINED + 5, wide).to_csv(index=False))
    found = json.loads(cli("monitor", root, path, "--json").ok().out)
    assert [text.split()[0] for text in found["broken"]] == ["north"]


def test_spikes_are_no_reason_to_retrain_but_a_leap_of_all_is(cli, root, saved):
    def monitored(hours, first):
        wide = WIDE.copy()
        wide[24 * (TRAINED + 25) - hours :] *= 1e6
        path = saved(days(first, TRAINED + 24, wide).to_csv(index=False))
        return json.loads(cli("monitor", root, path, "--json").out)

    found = monitored(2, first=TRAINED + 21)  # So few readings do not show that two are wild.
    assert not found["degraded"] and "10 readings lie far from all others" in found["warnings"][0]
    assert monitored(10, first=TRAINED - 3)["degraded"]


def test_the_log_keeps_one_copy_and_is_whole_after_a_failed_write(cli, root, saved, monkeypatch):
    path = saved(days(TRAINED - 3, TRAINED + 1).to_csv(index=False))
    at = str(WIDE.index[24 * TRAINED + 5])
    for flags in ["--at", at], ["--at", at], ["--from", WIDE.index[24 * TRAINED + 5]]:
        cli("predict", root, path, "--log", *flags).ok()
    lines = pd.read_parquet(root / "forecasts")
    assert list(lines) == ["sensor", "origin", "time", "prediction", "q10", "q90", "version"]
    assert len(lines) == 5 * 24 * 20 and not lines.duplicated(["sensor", "origin", "time"]).any()

    monkeypatch.setattr("os.replace", lambda *_: 1 / 0)
    monkeypatch.setattr("os.remove", lambda _: None)  # As after a kill, the draft is left.
    assert cli("predict", root, path, "--log").status == 1
    assert pd.read_parquet(root / "forecasts").equals(lines)


def test_monitor_names_logged_series_that_are_gone_and_readings_that_were_learned(cli, root, saved):
    def warnings_on(frame):
        found = cli("monitor", root, saved(frame.to_csv(index=False)), "--json")
        return found.err if found.status == 2 else json.loads(found.out)["warnings"]

    frame = days(TRAINED - 4, TRAINED + 1)
    path = saved(frame.to_csv(index=False), "all.csv")
    cli("predict", root, path, "--log", "--at", WIDE.index[24 * TRAINED - 1]).ok()
    assert warnings_on(frame) == []
    assert (
        "no line of the logged series yard, so" in warnings_on(frame.query("sensor != 'yard'"))[0]
    )
    assert "check its keys" in warnings_on(frame.assign(sensor=frame["sensor"] + "2"))
    cli("predict", root, path, "--log", "--at", WIDE.index[24 * TRAINED - 2]).ok()
    assert "which the model has learned" in warnings_on(frame)[0]


def test_at_forecasts_as_if_the_readings_ended_there(root):
    model, at = densepack.load(root), WIDE.index[24 * (TRAINED + 1) - 1]
    expected = model.predict(days(TRAINED - 3, TRAINED))
    later = days(TRAINED - 3, TRAINED + 3, WIDE.mask(WIDE.index.to_series() > at, 0, axis=0))
    assert model.predict(later, at=at + pd.Timedelta("59min")).equals(expected)
    with pytest.raises(densepack.InputError, match="no reading up to the time of --at"):
        model.predict(later, at="2020-01-01")


@pytest.mark.parametrize(
    "line",
    ["{:%F %T},east,1,0", "{:%F %H}:30:00,east,1,0", "{:%F %T},east,n/c,0", "soon,east,1,0", "{},"],
)
def test_a_bad_line_stops_only_the_forecasts_that_need_it(cli, root, saved, line):
    lines = days(TRAINED - 9, TRAINED).sort_values("time").to_csv(index=False).splitlines()
    expected = cli("predict", root, saved("\n".join(lines))).rows

    def with_it(hours_back):
        place = -5 * (24 + hours_back)
        bad = line.format(pd.Timestamp(lines[place].partition(",")[0]))
        return cli("predict", root, saved("\n".join([*lines[:place], bad, *lines[place:]])))

    assert with_it(52).rows == with_it(200).rows == expected
    assert (stopped := with_it(40)).status == 2 and "line" in stopped.err


def test_detect_follows_an_event_to_its_end_and_names_a_broken_sensor(cli, root, saved):
    model, wide, first = densepack.load(root), WIDE.copy(), 24 * (TRAINED + 6) + 3
    assert len(model.detect(days(TRAINED, TRAINED + 20))) <= 3  # Those are among 2,000 readings.
    wide.iloc[first : first + 7, 0] += 9
    wide.iloc[first + 20 : first + 32, 1] -= 9  # This one lasts into the next forecast.
    wide.iloc[first : first + 30, 3], wide.iloc[first + 48 :, 4] = 7, np.nan
    frame, time_of = days(TRAINED, TRAINED + 10, wide), lambda n: f"{WIDE.index[n]:%FT%T}+09:00"
    found = model.detect(frame).query("score > 5 or kind not in ('high', 'low')")
    assert found.drop(columns="score").to_numpy().tolist() == [
        ["east", time_of(first), time_of(first + 6), "high"],
        ["north", time_of(first + 20), time_of(first + 31), "low"],
        ["west", time_of(first), time_of(first + 29), "stuck"],
        ["yard", time_of(first + 48), time_of(24 * (TRAINED + 11) - 1), "silent"],
    ]
    rows = cli("detect", root, saved(frame.to_csv(index=False)), "--from", time_of(first + 30)).rows
    assert [row["kind"] for row in rows if float(row["score"]) > 5] == ["low", "silent"]


def test_detect_finds_in_a_series_what_it_finds_there_alone(root):
    model, wide = densepack.load(root), WIDE.copy()
    for place in range(len(NAMES)):
        first = 24 * (TRAINED + 4) + 7 * place
        wide.iloc[first : first + 5 + 9 * place, place] += 9
    frame = days(TRAINED, TRAINED + 8, wide)
    frame = frame[(frame["sensor"] != "north") | (frame["time"] > WIDE.index[24 * TRAINED + 9])]
    alone = pd.concat([model.detect(lines) for _, lines in frame.groupby("sensor")])
    assert set(alone["sensor"]) == set(NAMES)
    pd.testing.assert_frame_equal(model.detect(frame), alone.reset_index(drop=True), atol=0.011)


def body_of(frame):
    return {"readings": json.loads(frame.astype({"time": str}).to_json(orient="records"))}


def test_a_forecasts_reply_has_a_limit(root, monkeypatch):
    model, body = PushedModel(str(root)), body_of(days(TRAINED - 2, TRAINED))
    monkeypatch.setattr(forecast_request, "MAX_REPLY", values := 5 * 24 * 6)
    assert len(forecast_request.answer(model, body)["forecasts"]) == 5 * 24
    monkeypatch.setattr(forecast_request, "MAX_REPLY", values - 1)
    with pytest.raises(rest.TooLarge, match="send fewer series"):
        forecast_request.answer(model, body)


def test_forecast_on_the_server_is_predict_and_says_what_is_wrong(root):
    frame = days(TRAINED - 2, TRAINED)
    expected = densepack.load(root).predict(frame)
    in_utc = frame["time"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    with serving.running(root) as url:
        for given in frame, frame.assign(time=in_utc).sample(frac=1, random_state=0):
            status, reply = serving.ask(f"{url}:forecast", body_of(given))
            assert (status, reply["version"], reply["warnings"]) == (
                200,
                int(served(root)[0].name),
                [],
            )
            found = pd.DataFrame(reply["forecasts"])
            assert found.iloc[:, :3].equals(expected.iloc[:, :3])
            assert_allclose(found.iloc[:, 3:], expected.iloc[:, 3:], rtol=1e-5)

        east = frame[frame["sensor"] == "east"]
        holes = east.assign(flow=east["flow"].mask(east.index % 8 < 7))
        for given, text in [
            (east.assign(sensor="new"), "training did not show new"),
            (east[-30:], "padded with gaps"),
            (holes, "mostly gaps"),
            (east.assign(flow=None), "every value is a gap"),
            (east[:-24], "cold has nothing for the 24 steps"),
            (east.assign(flow=[[1]] * len(east)), "must hold a finite number"),
            (east.drop(columns="flow"), "has no column flow"),
        ]:
            status, reply = serving.ask(f"{url}:forecast", body_of(given))
            assert text in " ".join(reply["warnings"] if status == 200 else [reply["error"]])

        described, top = (
            serving.ask(f"{url}/metadata")[1]["metadata"]["forecast"],
            url.split("/v1")[0],
        )
        assert [described[k] for k in ("step", "history", "quantiles")] == ["1h", 48, [0.1, 0.9]]
        assert serving.ask(f"{top}/healthz")[1]["loaded"]
        assert serving.ask(f"{top}/") == (200, {"status": "alive"})
        assert serving.ask(f"{top}/v1/models") == (200, {"models": ["densepack"]})
        assert serving.ask(url)[1].items() >= {"name": "densepack", "ready": True}.items()
        families = text_string_to_metric_families(
            serving.DIRECT.open(f"{top}/metrics").read().decode()
        )
        samples = (s for f in families for s in f.samples if s.name == "densepack_requests_total")
        counts = {s.labels["status"]: s.value for s in samples if s.labels["call"] == "forecast"}
        assert counts == {"200": 5, "400": 4}


@pytest.mark.parametrize("seconds", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_eight_clients_forecast_across_a_push_and_the_log_holds_no_reading(root, capfd, seconds):
    body, done = body_of(days(TRAINED - 2, TRAINED)), threading.Event()

    def client(url):
        replies = []
        while not done.is_set():
            status, reply = serving.ask(f"{url}:forecast", body)
            replies.append((status, reply.get("version")))
        return replies

    (old,) = served(root)
    with serving.running(root) as url, ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, url) for _ in range(8)]
        try:
            time.sleep(seconds / 2)
            shutil.copytree(old, root / "draft").rename(
                old.with_name(new := str(int(old.name) + 1))
            )
            while serving.ask(url)[1]["model_version_status"][0]["version"] != new:
                time.sleep(0.1)
            time.sleep(seconds / 2)
        finally:
            done.set()
        replies = {reply for one in clients for reply in one.result()}
    assert replies == {(200, int(old.name)), (200, int(new))}
    log = capfd.readouterr().err
    assert '"call": "forecast", "status": 200' in log and "east" not in log


def test_the_second_pipeline_runs_here_and_fails_when_the_model_has_degraded(cli, root, saved):
    config, out = write_config(root.parent), root.parent / "next.csv"
    for day, factor, status in (TRAINED, 1, 0), (TRAINED + 1, 1.5, 3):
        path = saved(days(day, day, factor * WIDE).to_csv(index=False), f"days/{day}.csv")
        assert cli("run", config, "--predict", path.parent, "--out", out).status == status
        assert out.read_text() == cli("predict", root, path.parent).out
    assert read_json(root / "monitor.json")["scored"] == "logged forecasts"


def test_clean_keeps_the_newest_versions_and_the_way_back(cli, root):
    (first,) = served(root)
    for n in range(1, 5):
        shutil.copytree(first, first.with_name(str(int(first.name) + n)))
    cli("rollback", root).ok()
    before = served(root)
    assert "Removed 4 old" in cli("clean", write_config(root.parent), "--keep", 1).ok().out
    assert served(root) == [before[2], before[5]]
    assert before[2].name in cli("rollback", root).ok().out
