"""The compiled file's own commands, run as each platform would run them."""

import pytest

from support import kubeflow_harness as harness
from support.commands import read_json, served
from support.tables import two_kinds, write_config, write_csv

STOCK = ["python", "-m", "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"]


def compiled(cli, folder, target, *settings):
    cloud = ["root=gs://b/root", "data.path=gs://b/days.csv", *settings]
    options = [part for setting in cloud for part in ("--set", setting)]
    out = folder / f"{target}.yaml"
    config = write_config(folder)
    cli(
        "kubeflow", "compile", config, "--target", target, "--image", "i", "--out", out, *options
    ).ok()
    return out


@pytest.mark.parametrize(
    "dialects", [("vertex", "kfp"), pytest.param(("kfp", "vertex"), marks=pytest.mark.slow)]
)
def test_a_model_is_pushed_and_is_the_next_runs_baseline(cli, tmp_path, dialects):
    data, root = write_csv(tmp_path / "days.csv", *two_kinds(150)), tmp_path / "cloud"
    parameters = {"root": str(root), "data_path": str(data)}
    cli("run", write_config(tmp_path), "--until", "transform").ok()

    def run(dialect, *settings):
        spec = compiled(cli, tmp_path, dialect, *settings)
        return harness.run(spec, tmp_path / dialect, dialect, parameters)

    outputs = run(dialects[0])
    assert (
        read_json(root / "layout.json")["columns"]
        == read_json(tmp_path / "root/layout.json")["columns"]
    )
    assert len(served(root)) == 1
    assert outputs["Report"]["summary"]["metadata"]["verdict"].startswith("Pushed")

    write_csv(data, *two_kinds(180, seed=1))  # new data at the old path
    run(dialects[1], "gate.accuracy.worse_by=0.5")
    summary = read_json(root / "summary.json")
    assert sum(summary["rows"].values()) == 180
    assert summary["baseline_metrics"]["accuracy"] > 0.7 and len(served(root)) == 2


@pytest.mark.slow
def test_a_refusal_fails_the_run_after_its_report_is_published(cli, tmp_path):
    data = write_csv(tmp_path / "days.csv", *two_kinds(150, signal=0))
    spec = compiled(cli, tmp_path, "kfp", "gate.accuracy.min=0.9")
    with pytest.raises(
        harness.TaskFailed, match=r"(?s)Verdict exited with 3.*below the minimum"
    ) as failure:
        harness.run(spec, tmp_path / "run", "kfp", {"root": str(tmp_path), "data_path": str(data)})
    assert failure.value.args[1]["Report"]["summary"]["metadata"]["verdict"].startswith("Refused")


def test_the_stock_entrypoint_fails_on_kfp(cli, tmp_path):
    parameters = {"root": str(tmp_path), "data_path": "unread"}
    with pytest.raises(harness.TaskFailed, match=r"system\.Artifact"):
        harness.run(compiled(cli, tmp_path, "kfp"), tmp_path / "run", "kfp", parameters, STOCK)
