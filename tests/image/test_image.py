"""The image that `make test-image` has built runs both pipelines' tasks, and serves."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml

from support import kubeflow_harness as harness
from support import serving
from support.commands import read_json, served
from support.processes import started
from support.tables import waves, write_config

PORT, ROUTE = 8599, "/v1/endpoints/1/deployedModels/2"


@pytest.fixture
def inside(tmp_path):
    """Yields the start of a command that runs in a container, which sees only the test's folder."""
    image = os.environ["DENSEPACK_IMAGE"]
    name = subprocess.check_output(["buildah", "from", "--pull-never", image], text=True).strip()
    yield ["buildah", "run", f"--volume={tmp_path}:{tmp_path}", name, "--"]
    subprocess.run(["buildah", "rm", name], check=True, capture_output=True)


def test_a_forecast_is_trained_logged_monitored_and_served(inside, tmp_path):
    root, data, out = (tmp_path / name for name in ("root", "waves.csv", "next.csv"))
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 3}}
    series |= {"path": "gs://b/waves.csv", "label": None, "columns": None}
    config = write_config(tmp_path, root="gs://b/root", data=series, model={"refit": True})

    def run_tasks(name, dialect, parameters, *flags):
        spec = tmp_path / f"{name}.yaml"
        flags = [f"--target={dialect}", "--image=i", *flags, "--out", spec]
        subprocess.run([*inside, "densepack", "kubeflow", "compile", config, *flags], check=True)
        task, *_ = yaml.safe_load(spec.read_text())["deploymentSpec"]["executors"].values()
        command = [*inside, *task["container"]["command"]]
        harness.run(spec, tmp_path / name, dialect, parameters, command)

    waves(300).to_csv(data)
    run_tasks("train", "vertex", {"root": str(root), "data_path": str(data)})
    assert read_json(root / "summary.json")["metrics"]["skill"] > 0.1 and len(served(root)) == 1

    given = {"root": str(root), "data": str(data), "out": str(out)}
    for hours in 300, 303:
        waves(hours).to_csv(data)
        run_tasks(str(hours), "kfp", given, "--predict=gs://b/new.csv", "--out=gs://b/next.csv")
    found = read_json(root / "monitor.json")
    assert (found["scored"], found["rows"], found["degraded"]) == ("logged forecasts", 2, False)

    vertex = {"STORAGE_URI": root, "HTTP_PORT": PORT, "HEALTH_ROUTE": ROUTE}
    command = ["env", *(f"AIP_{name}={value}" for name, value in vertex.items()), "densepack"]
    with started([*inside, *command, "serve", "--host=127.0.0.1"], PORT, tmp_path / "log"):
        assert serving.ask(f"http://127.0.0.1:{PORT}{ROUTE}")[1]["loaded"]
        readings = json.loads(pd.read_csv(data).to_json(orient="records"))
        url = f"http://127.0.0.1:{PORT}/v1/models/densepack:forecast"
        lines = pd.DataFrame(serving.ask(url, {"readings": readings})[1]["forecasts"])
    np.testing.assert_allclose(lines["prediction"], pd.read_csv(out)["prediction"], rtol=1e-5)
