"""The compiled file's own commands, run as each platform would run them."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from support import kubeflow_harness as harness
from support.commands import read_json, served
from support.tables import two_kinds, waves, write_config, write_csv

pytestmark = pytest.mark.pipeline

STOCK = ["python", "-m", "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"]


def compiled(cli, folder, target, *settings, **sections):
    cloud = ["root=gs://b/root", "data.path=gs://b/days.csv", *settings]
    options = [part for setting in cloud for part in ("--set", setting)]
    out = folder / f"{target}.yaml"
    config = write_config(folder, **sections)
    cli(
        "kubeflow", "compile", config, "--target", target, "--image", "i", "--out", out, *options
    ).ok()
    return out


def test_a_forecast_is_pushed_and_is_the_baseline_of_a_tuned_one(cli, tmp_path):
    data, root = tmp_path / "days.csv", tmp_path / "cloud"
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 3}}
    series |= {"label": None, "columns": None}
    parameters = {"root": str(root), "data_path": str(data)}

    def run(dialect, *settings):
        spec = compiled(cli, tmp_path, dialect, *settings, data=series)
        return harness.run(spec, tmp_path / dialect, dialect, parameters, forked=True)

    waves(200).to_csv(data)
    outputs = run("vertex", "model.architecture=linear", "model.refit=true")
    assert outputs["Report"]["summary"]["metadata"]["verdict"].startswith("Pushed")
    page, metrics = outputs["Report"]["report"], outputs["Report"]["summary"]
    assert [one["type"]["schemaTitle"] for one in (page, metrics)] == [
        "system.HTML",
        "system.Metrics",
    ]
    assert Path(page["uri"]).read_text() == (root / "report.html").read_text()
    assert len(cli("predict", root, data).rows) == 2 * 3

    waves(300).to_csv(data)  # This is new data at the old path.
    run(
        "kfp",
        "model.tune={trials: 2, space: {architecture: [linear, mlp]}}",
        "model.epochs=5",
        "gate=none",
    )
    summary = read_json(root / "summary.json")
    assert sum(summary["rows"].values()) == 2 * (300 - 26 - 2)
    assert summary["baseline_metrics"]["skill"] > 0.1 and len(served(root)) == 2
    assert summary["tuned"]["architecture"] in ("linear", "mlp")


def test_the_daily_pipeline_trains_again_in_its_last_task(cli, tmp_path):
    data, root, spec = tmp_path / "days.csv", tmp_path / "root", tmp_path / "daily.yaml"
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 1}}
    sections = {"data": series | {"label": None, "columns": None}, "gate": "none"}
    config = write_config(tmp_path, model={"architecture": "linear"}, **sections)
    readings = waves(360)
    readings[:300].to_csv(data)
    cli("run", config).ok()
    readings[300:] += np.random.default_rng(0).normal(0, 9, (60, 2))
    readings.to_csv(data)
    flags = ["--target=kfp", "--image=i", "--set=root=gs://b/r", "--set=data.path=gs://b/days.csv"]
    flags += ["--predict=gs://b/new", "--out=gs://b/next.csv", f"--out={spec}", "--retrain"]
    cli("kubeflow", "compile", config, *flags).ok()
    spec.write_text(spec.read_text().replace("gs://b/days.csv", str(data)))
    parameters = {"root": str(root), "data": str(data), "out": str(tmp_path / "next.csv")}
    cli("predict", root, data, "--from", readings.index[300], "--log").ok()
    outputs = harness.run(spec, tmp_path / "kfp", "kfp", parameters, forked=True)
    assert list(outputs) == ["Predict", "Monitor", "Retrain"]
    assert read_json(root / "monitor.json")["cause"] == "model" and len(served(root)) == 2


def test_a_refusal_fails_the_run_after_its_report_is_published(cli, tmp_path):
    data = write_csv(tmp_path / "days.csv", *two_kinds(150, signal=0))
    spec = compiled(cli, tmp_path, "kfp", "gate.accuracy.min=0.9")
    with pytest.raises(
        harness.TaskFailed, match=r"(?s)Verdict exited with 3.*below the minimum"
    ) as failure:
        harness.run(
            spec,
            tmp_path / "run",
            "kfp",
            {"root": str(tmp_path), "data_path": str(data)},
            forked=True,
        )
    assert failure.value.args[1]["Report"]["summary"]["metadata"]["verdict"].startswith("Refused")


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_tasks_of_a_config_that_lists_20000_names_start(cli, tmp_path, whole):
    names = [f"gene_{code:x}z" for code in np.random.default_rng(0).choice(1 << 40, 20_000, False)]
    data = write_csv(tmp_path / "days.csv", *two_kinds(30, 20_000), ["0", *names])
    with pytest.raises(AssertionError, match="too long for KFP"):
        compiled(cli, tmp_path, "kfp", data={"columns": names})
    spec = compiled(
        cli,
        tmp_path,
        "vertex",
        "model.hidden=2",
        "model.epochs=1",
        "gate=none",
        data={"columns": names},
    )
    document = yaml.safe_load(spec.read_text())
    for executor in document["deploymentSpec"]["executors"].values():
        assert max(map(len, executor["container"]["args"])) < 131_072
    tasks = document["root"]["dag"]["tasks"]
    assert max(len(json.dumps(task)) for task in tasks.values()) < 20_000
    if not whole:
        document["root"]["dag"]["tasks"] = {n: tasks[n] for n in ("Baseline", "ExampleGen")}
        spec.write_text(json.dumps(document))
    outputs = harness.run(
        spec, tmp_path / "run", "vertex", {"root": str(tmp_path), "data_path": str(data)}
    )
    assert (
        read_json(f"{outputs['ExampleGen']['examples']['uri']}/census.json")["data"]["columns"]
        == names
    )
    assert len(served(tmp_path)) == whole


def test_the_stock_entrypoint_fails_on_kfp(cli, tmp_path):
    parameters = {"root": str(tmp_path), "data_path": "unread"}
    with pytest.raises(harness.TaskFailed, match=r"system\.Artifact"):
        harness.run(compiled(cli, tmp_path, "kfp"), tmp_path / "run", "kfp", parameters, STOCK)
