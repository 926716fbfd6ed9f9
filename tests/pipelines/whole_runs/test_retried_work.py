"""Every bundle of densepack's own Beam steps is run twice, as a runner may do."""

import pandas as pd
import pyarrow as pa
import pytest
from tensorflow_data_validation import load_stats_binary

from densepack.artifacts import findings
from densepack.steps.transform import TransformExecutor
from support import bigquery
from support.commands import read_json
from support.tables import two_kinds, waves, write_config, write_csv

pytestmark = [pytest.mark.pipeline, pytest.mark.slow]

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
        cli("run", write_config(tmp_path, root=name, **sections)).ok()
        summary = read_json(tmp_path / name / "summary.json")
        folder = summary["steps"]["StatisticsGen"]["artifact"]
        statistics = load_stats_binary(findings.statistics_file(folder, "train"))
        return summary["rows"], statistics, summary["metrics"]

    table = pa.Table.from_pandas(pd.DataFrame(values).add_prefix("t").assign(kind=labels))
    with bigquery.serving(table, monkeypatch):
        *once, metrics = results("once")
        *twice, again = results("twice", "--direct_runner_bundle_repeat=1")
    assert twice == once and again == pytest.approx(metrics, rel=1e-5)
