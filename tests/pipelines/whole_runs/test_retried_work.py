"""The work of densepack's own Beam steps is done again, as a runner may do it."""

import signal
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
from tensorflow_data_validation import load_stats_binary

from densepack import components
from densepack.artifacts import findings
from densepack.steps import on_beam
from densepack.steps.transform import TransformExecutor
from densepack_pipelines import load_config
from support import bigquery
from support.commands import read_json
from support.tables import two_kinds, waves, write_config, write_csv
from support.training import run_steps

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]

SERIES = {"series": {"time": "time", "each": "all", "every": "2h", "aggregate": "mean"}}
SERIES |= {"window": {"history": 12, "horizon": 3}, "label": None, "columns": None}
IN_BIGQUERY = {"path": bigquery.PATH, "label": "kind", "columns": "t0..t11"}


@pytest.mark.parametrize("data", [{}, SERIES, IN_BIGQUERY], ids=["table", "series", "BigQuery"])
def test_the_rows_statistics_and_metrics_are_the_same(cli, tmp_path, monkeypatch, data):
    labels, values = two_kinds(300)
    path = write_csv(tmp_path / "days.csv", labels, values)
    if data is SERIES:
        waves(900).to_csv(path)
    # tf.Transform's last step renames its files, and cannot do so twice.
    run = TransformExecutor.run
    monkeypatch.setattr(
        TransformExecutor,
        "run",
        lambda step, *given: step._beam_pipeline_args.clear() or run(step, *given),
    )

    def results(name, *arguments):
        sections = {"data": data, "model": {"architecture": "linear"}, "beam": {"args": arguments}}
        # Past the ingest, rows from BigQuery are those of any table.
        until = ["--until=transform"] if data is IN_BIGQUERY else []
        cli("run", write_config(tmp_path, root=name, **sections), *until).ok()
        summary = read_json(tmp_path / name / "summary.json")
        folder = summary["steps"]["StatisticsGen"]["artifact"]
        statistics = load_stats_binary(findings.statistics_file(folder, "train"))
        return summary["rows"], statistics, summary["metrics"]

    table = pa.Table.from_pandas(pd.DataFrame(values).add_prefix("t").assign(kind=labels))
    with bigquery.serving(table, monkeypatch):
        *once, metrics = results("once")
        *twice, again = results("twice", "--direct_runner_bundle_repeat=1")
    assert twice == once and again == pytest.approx(metrics, rel=1e-5)


# Works on one share of a step's plan, and dies when it has written half of a file.
HALF_WAY = """
import os, pickle, signal, sys
def fatal(draft, path):
    os.truncate(draft, os.path.getsize(draft) // 2)
    os.kill(os.getpid(), signal.SIGKILL)
function, shares = pickle.loads(open(sys.argv[1], "rb").read())
os.replace = fatal
list(map(function, shares[int(sys.argv[2])]))
"""


@pytest.mark.parametrize("data", [{}, SERIES], ids=["table", "series"])
def test_a_part_that_was_killed_half_way_is_run_again(tmp_path, monkeypatch, data):
    path = write_csv(tmp_path / "days.csv", *two_kinds(300))
    if data is SERIES:
        waves(900).to_csv(path)

    def examples(name):
        config = load_config(write_config(tmp_path, data=data))
        run_steps(tmp_path / name, components.ExampleGen(config, whole_rows=True))
        (folder,) = (tmp_path / name).glob("ExampleGen/examples/*")
        return {file.relative_to(folder): file.read_bytes() for file in folder.glob("*/*")}

    def after_a_failed_try(step, number):
        command = [sys.executable, "-c", HALF_WAY, step._plan, str(number)]
        statuses.append(subprocess.run(command, capture_output=True).returncode)
        yield from process(step, number)

    clean, process, statuses = examples("clean"), on_beam._Apply.process, []
    monkeypatch.setattr(on_beam._Apply, "process", after_a_failed_try)
    assert examples("killed") == clean and len(clean) == 2
    assert statuses.count(-signal.SIGKILL) == (3 if data is SERIES else 1)
