"""The ready functions, in a pipeline of nothing but TFX's own components."""

import numpy as np
from numpy.testing import assert_allclose
from tfx import components
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

from densepack import compat
from densepack.layout import Layout
from support.tables import two_kinds, write_csv


def test_stock_components_train_with_the_ready_functions(cli, tmp_path):
    labels, values = two_kinds(300)
    values[:, 11] = np.nan
    (tmp_path / "data").mkdir()
    path = write_csv(tmp_path / "data" / "days.csv", labels + 6, values)
    settings = {
        "data": {"label": "0", "columns": "1..12"},
        "model": {"architecture": "mlp", "epochs": 20},
    }

    ingest = components.CsvExampleGen(str(tmp_path / "data"))
    statistics = components.StatisticsGen(ingest.outputs["examples"])
    schema = components.SchemaGen(statistics.outputs["statistics"])
    transform = components.Transform(
        ingest.outputs["examples"],
        schema.outputs["schema"],
        preprocessing_fn="densepack.preprocessing_fn",
        custom_config=settings,
    )
    trainer = components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="densepack.run_fn",
        custom_config=settings,
    )
    store = sqlite_metadata_connection_config(str(tmp_path / "metadata.sqlite"))
    steps = [ingest, statistics, schema, transform, trainer]
    with compat.default_runner_in_process():
        LocalDagRunner().run(Pipeline("stock", str(tmp_path / "root"), store, steps))

    (model,) = tmp_path.glob("root/Trainer/model/*/Format-Serving")
    assert_allclose([column.mean for column in Layout.read(str(model)).columns[6:11]], 50, atol=0.7)
    found = [int(row["prediction"]) for row in cli("predict", model, path).rows]
    assert (found == labels + 6).mean() > 0.8
