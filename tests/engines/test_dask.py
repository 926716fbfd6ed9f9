"""densepack's own passes on Beam's DaskRunner, with a real scheduler and two workers."""

import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.commands import DENSEPACK, read_json
from support.processes import started
from support.tables import long_form, waves, write_config

ADDRESS = "tcp://127.0.0.1:8786"
ARGS = [
    "--runner=apache_beam.runners.dask.dask_runner.DaskRunner",
    f"--dask_client_address={ADDRESS}",
]
FLAGS = [f"--beam-arg={argument}" for argument in ARGS]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    logs = tmp_path_factory.mktemp("dask")
    scheduler = ["dask", "scheduler", "--host=127.0.0.1", "--port=8786", "--no-dashboard"]
    worker = ["dask", "worker", ADDRESS, "--nthreads=1", "--no-nanny", "--no-dashboard"]
    with ExitStack() as stack:
        stack.enter_context(started(scheduler, 8786, logs / "scheduler"))
        commands = {port: [*worker, f"--worker-port={port}"] for port in (8790, 8791)}
        workers = [stack.enter_context(started(c, p, logs / str(p))) for p, c in commands.items()]
        yield SimpleNamespace(workers=workers)


@pytest.fixture
def job(tmp_path):
    lines = long_form(waves(400, list("abcd")))
    lines = lines.assign(flow=lines["flow"].mask(lines["flow"] % 1 < 0.05))
    for number in range(4):  # Each Parquet file is a range of its own.
        lines[number::4].reset_index().to_parquet(tmp_path / f"{number}.parquet")
    series = {"time": "time", "key": "sensor", "values": "flow"}
    data = {"path": "*.parquet", "label": None, "columns": None, "series": series}
    data["window"] = {"history": 24, "horizon": 3}
    return write_config(tmp_path, data=data, model={"architecture": "linear"})


def test_a_run_and_its_commands_give_the_local_results(dask, job, cli, tmp_path):
    root, data = tmp_path / "root", tmp_path / "*.parquet"
    cli("run", job).ok()
    cli("run", job, f"--set=root={tmp_path}/dask", f"--set=beam.args={ARGS}").ok()
    here, there = (read_json(tmp_path / name / "summary.json") for name in ("root", "dask"))
    assert there["rows"] == here["rows"] and there["metrics"] == pytest.approx(here["metrics"])

    cli("predict", root, data, "--out", tmp_path / "out/next.csv", *FLAGS).ok()
    assert (tmp_path / "out/next.csv").read_text() == cli("predict", root, data).out
    watched = []
    for flags in [], FLAGS:
        cli("monitor", root, data, *flags).ok()
        watched.append(read_json(root / "monitor.json") | {"date": ""})
    assert watched[0] == watched[1] and watched[0]["rows"] > 400


def test_fill_outlives_a_worker_that_is_killed_at_work(dask, job, cli, tmp_path):
    cli("fill", job, "--out", tmp_path / "out/here.csv").ok()
    command = [*DENSEPACK, "fill", job, "--out", tmp_path / "out/there.csv", *FLAGS]
    with subprocess.Popen(command) as fill:
        # A worker holds its draft open for as long as it fills.
        def is_filling(worker):
            return any(".lines" in file.path for file in worker.open_files())

        while not (busy := list(filter(is_filling, dask.workers))):
            assert fill.poll() is None
            time.sleep(0.002)
        busy[0].kill()
        assert fill.wait(120) == 0
    assert (tmp_path / "out/there.csv").read_text() == (tmp_path / "out/here.csv").read_text()
