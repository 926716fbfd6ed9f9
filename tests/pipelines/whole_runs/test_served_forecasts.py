"""A served forecast is scored on the new model's targets, whatever else it takes."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from support.commands import read_json, served
from support.tables import waves

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]
UNTRAINED = ["model.architecture=mlp", "model.epochs=1", "model.learning_rate=1e-7"]


@pytest.fixture
def road(snapshot, cli):
    def first_run(folder):
        sky = np.random.default_rng(0).choice(["Fog", "Sun"], 500)
        frame = waves(500, ["flow", "speed", "load"]).assign(sky=sky)
        frame.assign(flow=frame["flow"] + 8 * (sky == "Sun")).to_csv(folder / "hours.csv")
        series = {"time": "time", "values": ["flow", "speed", "load"], "known": "sky"}
        data = {"path": "hours.csv", "series": series | {"holidays": "US"}}
        data |= {"label": ["flow", "speed"], "window": {"history": 24, "horizon": 6}}
        sections = {"root": "root", "data": data, "model": {"architecture": "linear"}}
        (config := folder / "config.yaml").write_text(json.dumps(sections))
        cli("run", config, "--set=pack.shape=[4,6,6]").ok()
        metrics = read_json(folder / "root/summary.json")["metrics"]
        return SimpleNamespace(config=config, root=folder / "root", metrics=metrics)

    return snapshot.restored(first_run)


@pytest.mark.parametrize(
    "changes",
    [
        [
            "data.series.values=[load, speed, flow]",
            "data.label=[speed, flow]",
            "data.series.categories={sky: [Sun, Fog]}",
            "data.window.history=48",
        ],
        [
            "data.series.values=[flow, speed]",
            "data.series.known=null",
            "data.series.holidays=null",
            "data.window.history=6",
        ],
    ],
    ids=["in another order, with more history", "with fewer columns, and less history"],
)
def test_a_worse_model_is_refused(road, cli, changes):
    result = cli("run", road.config, *(f"--set={setting}" for setting in changes + UNTRAINED))
    summary = read_json(road.root / "summary.json")
    rescored = summary["baseline_metrics"] | {"mase": road.metrics["mase"]}  # It rests on history.
    assert rescored == pytest.approx(road.metrics, rel=1e-5)
    assert result.status == 3 and "worse than the served model's" in result.out
    assert summary["drift"] == []
    assert len(served(road.root)) == 1


def test_another_horizon_is_another_task(road, cli):
    result = cli("run", road.config, "--set=data.window.horizon=3")
    assert result.status == 3 and "it forecasts 6 steps" in result.out
    assert "Trainer" not in result.out
