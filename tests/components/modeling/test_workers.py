import json
import os
import pickle
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from densepack.serving.predictor import Predictor
from support.tables import two_kinds
from support.training import arguments_for, scored, train_on

WORKER = "import pickle, sys, densepack; densepack.run_fn(pickle.load(open(sys.argv[1], 'rb')))"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.pipeline
def test_two_workers_train_the_model_that_one_does(tmp_path):
    labels, values = two_kinds(330)
    job = (
        pd.DataFrame(values, columns=range(1, 13)).assign(y=labels),
        {"label": "y", "columns": "1..12"},
    )
    model = {"architecture": "mlp", "epochs": 5}
    alone = train_on(tmp_path / "alone", *job, **model)

    cluster, workers = {"chief": [free_address()], "worker": [free_address()]}, []
    for role in cluster:
        (tmp_path / f"{role}.pickle").write_bytes(
            pickle.dumps(arguments_for(tmp_path / role, *job, **model))
        )
        config = json.dumps({"cluster": cluster, "task": {"type": role, "index": 0}})
        command = [sys.executable, "-c", WORKER, tmp_path / f"{role}.pickle"]
        workers.append(
            subprocess.Popen(
                command, env=os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"}
            )
        )
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert not (tmp_path / "worker").exists()
    together = scored(Predictor(str(tmp_path / "chief/model")), values)
    assert_allclose(together, scored(alone, values), atol=1e-4)
    assert (np.argmax(together, axis=1) == labels).mean() > 0.8
