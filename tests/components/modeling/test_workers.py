import json
import os
import socket
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from densepack.serving.predictor import Predictor
from support.tables import two_kinds, waves
from support.training import arguments_for, scored, train_on

# TFX's own executor, which its cloud Trainer runs on every replica.
WORKER = """
import json, sys
from tfx.components.trainer.executor import GenericExecutor
from tfx.types import standard_artifacts as kinds

def artifact(kind, uri):
    made = kind()
    made.uri = uri
    return [made]

examples, graph, config, out = sys.argv[1:]
inputs = {"examples": artifact(kinds.Examples, examples)}
inputs["transform_graph"] = artifact(kinds.TransformGraph, graph)
inputs["examples"][0].split_names = json.dumps(["train", "eval"])
outputs = {"model": artifact(kinds.Model, out), "model_run": artifact(kinds.ModelRun, out + "-log")}
given = {"run_fn": "densepack.run_fn", "custom_config": config}
GenericExecutor().Do(inputs, outputs, given | {"train_args": "{}", "eval_args": "{}"})
"""
LABELS, VALUES = two_kinds(330)
TABLE = (
    pd.DataFrame(VALUES, columns=range(1, 13)).assign(y=LABELS),
    {"label": "y", "columns": "1..12"},
)
SERIES = {"series": {"time": "time", "each": "all"}, "window": {"history": 12, "horizon": 2}}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.pipeline
@pytest.mark.parametrize(
    ("chief", "job", "model"),
    [
        ("master", TABLE, {"architecture": "mlp", "epochs": 5}),
        pytest.param("chief", TABLE, {}, marks=pytest.mark.slow),
        pytest.param("chief", (waves(400).reset_index(), SERIES), {}, marks=pytest.mark.slow),
    ],
    ids=["mlp", "default", "forecaster"],
)
def test_two_workers_train_the_model_that_one_does(tmp_path, chief, job, model):
    alone, given = (
        train_on(tmp_path / "alone", *job, **model),
        arguments_for(tmp_path, *job, **model),
    )
    cluster, workers = {chief: [free_address()], "worker": [free_address()]}, []
    for role in cluster:
        config = json.dumps({"cluster": cluster, "task": {"type": role, "index": 0}})
        command = [sys.executable, "-c", WORKER, given.working_dir, given.transform_graph_path]
        command += [json.dumps(given.custom_config), tmp_path / role]
        environment = os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"}
        workers.append(subprocess.Popen(command, env=environment))
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert not list((tmp_path / "worker/Format-Serving").iterdir())
    together = scored(Predictor(str(tmp_path / chief / "Format-Serving")), VALUES)
    assert_allclose(together, scored(alone, VALUES), rtol=1e-4, atol=1e-4)
