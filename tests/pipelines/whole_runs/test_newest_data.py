"""`refit` and `backtest`."""

import json

import numpy as np
import pandas as pd
import pytest

import densepack
import densepack_pipelines
from densepack.judging import uncertainty
from support.commands import read_json, served
from support.tables import long_form, two_kinds, waves, write_config, write_csv

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]


def test_a_refitted_model_knows_the_eval_rows_but_is_compared_without_them(cli, tmp_path):
    labels, values = two_kinds(90, signal=0)  # The labels can only be learned by heart.
    days = write_csv(tmp_path / "days.csv", labels, values)
    model = {"refit": True, "architecture": "mlp", "epochs": 50, "learning_rate": 0.03}
    config, root = write_config(tmp_path, model=model, gate="none"), tmp_path / "root"
    cli("run", config).ok()
    first = read_json(root / "summary.json")
    assert first["metrics"]["accuracy"] < 0.75
    assert (densepack.load(root).predict(days)["prediction"].astype(int) == labels).mean() > 0.95
    new_labels, new_values = two_kinds(40, seed=1, signal=0)
    both = write_csv(tmp_path / "both.csv", np.r_[labels, new_labels], np.r_[values, new_values])
    found = json.loads(cli("monitor", root, both, "--json").ok().out)
    right = densepack.load(root).predict(both)["prediction"][90:].astype(int) == new_labels
    assert (found["rows"], found["metrics"]["accuracy"]) == (40, pytest.approx(right.mean()))
    unlabelled = write_csv(tmp_path / "new.csv", None, new_values)
    assert "has no column 0" in cli("monitor", root, unlabelled).err
    assert (
        "no labels"
        in cli("run", config, "--predict", unlabelled, "--out", tmp_path / "out.csv").ok().out
    )

    cli("run", config, "--set=evaluation.min_rows=31").ok()
    second = read_json(root / "summary.json")
    assert second["baseline_metrics"] == pytest.approx(first["metrics"])
    assert second["verdict"] == "unchanged" and len(served(root)) == 1
    assert cli("run", config, "--set=gate={accuracy: {min: 0.9}}").status == 3


def test_monitor_reads_classes_by_the_files_decimal_mark_and_names_a_damaged_file(cli, tmp_path):
    labels, values = two_kinds(90)
    write_csv(tmp_path / "days.csv", labels + 0.5, values)
    cli("run", write_config(tmp_path, model={"architecture": "linear"})).ok()
    labels, values = two_kinds(40, seed=1)
    new, root = write_csv(tmp_path / "new.csv", labels + 0.5, values), tmp_path / "root"
    clean = json.loads(cli("monitor", root, new, "--json").ok().out)["metrics"]
    new.write_text(new.read_text().replace(",", ";").replace(".", ","))
    assert json.loads(cli("monitor", root, new, "--json").ok().out)["metrics"] == clean
    assert clean["accuracy"] > 0.8

    known = served(root)[0] / "assets.extra/reference.npz"
    known.write_bytes(known.read_bytes()[:300] + b"changed" + known.read_bytes()[307:])
    assert "reference.npz is damaged" in cli("monitor", root, new).err


def test_a_backtest_scores_each_fold_on_its_own_period_and_leaves_no_root(cli, tmp_path, saved):
    frame = waves(600, ["flow"])
    frame.iloc[500:, 0] += np.random.default_rng(0).normal(0, 8, 100)
    saved(frame.to_csv())
    data = {"path": "days.csv", "series": {"time": "time", "values": "flow"}}
    data |= {"window": {"history": 24, "horizon": 6}, "split": {"at": str(frame.index[400])}}
    sections = {"root": "root", "data": data, "model": {"architecture": "linear", "refit": True}}
    config = saved(json.dumps(sections), "config.yaml")
    found = json.loads(cli("backtest", config, "--folds", 2, "--json").ok().out)
    calm, noisy = found["folds"]
    assert (calm["end"], noisy["start"]) == (str(frame.index[499]), str(frame.index[500]))
    assert calm["windows"] == noisy["windows"] == 95 and calm["mae"] < 1.2 and noisy["mae"] > 5
    assert found["mean"]["mae"] == pytest.approx((calm["mae"] + noisy["mae"]) / 2)
    assert not (tmp_path / "root").exists()
    with pytest.raises(densepack.InputError, match="too few for 40 folds"):
        densepack_pipelines.backtest(config, folds=40)


def test_the_skills_interval_is_a_jackknife_over_blocks_of_time():
    """With even naive errors, it is the t interval of the ten blocks' mean."""
    errors = np.arange(10) / 20
    lines = pd.DataFrame(
        {"origin": map(str, range(20)), "error": errors.repeat(2), "naive_error": 1}
    )
    reach = 2.262157 * errors.std(ddof=1) / np.sqrt(10)
    assert uncertainty.skill_interval(lines, 0.775) == pytest.approx((0.775 - reach, 0.775 + reach))


def test_a_second_value_is_no_change_in_the_data(cli, tmp_path, saved):
    saved(long_form(waves(300)).assign(speed=lambda lines: 2 * lines["flow"]).to_csv())
    series = {"time": "time", "key": "sensor", "values": "flow"}
    data = {"path": "days.csv", "series": series, "window": {"history": 24, "horizon": 6}}
    sections = {"root": "root", "data": data | {"label": "flow"}, "checks": {"on_drift": "stop"}}
    config = saved(json.dumps(sections | {"model": {"architecture": "linear"}}), "config.yaml")
    cli("run", config).ok()
    cli("run", config, "--set=data.series.values=[flow, speed]", "--until=transform").ok()
    assert read_json(tmp_path / "root/summary.json")["drift"] == []


def test_a_model_with_covariates_is_compared_with_the_served_one_without(cli, tmp_path, saved):
    frame = waves(500, ["flow"]).assign(cold=np.random.default_rng(0).integers(-2, 3, 500))
    saved(frame.assign(flow=frame["flow"] + 8 * frame["cold"]).to_csv())
    data = {"path": "days.csv", "series": {"time": "time", "values": "flow"}}
    data["window"] = {"history": 24, "horizon": 6}
    sections = {"root": "root", "data": data, "model": {"architecture": "linear"}}
    cli("run", config := saved(json.dumps(sections), "config.yaml")).ok()
    before = read_json(tmp_path / "root/summary.json")["metrics"]["mae"]
    cli("run", config, "--set=data.series.known=cold", "--set=evaluation.slices=[hour, cold]").ok()
    after = read_json(tmp_path / "root/summary.json")
    assert (
        after["baseline_metrics"]["mae"] == pytest.approx(before)
        and after["metrics"]["mae"] < before / 2
    )
    assert after["skill_interval"][0] < after["metrics"]["skill"] < after["skill_interval"][1]

    lines = pd.read_parquet(tmp_path / "root/eval_predictions.parquet")
    times = pd.DatetimeIndex(lines["time"])
    by_slice = {"hour": pd.DatetimeIndex(lines["origin"]).hour, "forecast hour": times.hour}
    by_slice["forecast cold"] = frame["cold"][times].to_numpy()
    assert list(after["slices"]) == list(by_slice)
    for name, groups in by_slice.items():
        found = {int(value): metrics["mae"] for value, metrics in after["slices"][name].items()}
        assert found == pytest.approx(lines["error"].groupby(groups).mean().to_dict(), rel=1e-4)
