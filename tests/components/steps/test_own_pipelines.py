"""densepack's components between stock neighbours."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_transform as tft
from numpy.testing import assert_allclose, assert_array_equal
from tfx import components as stock
from tfx.proto.pusher_pb2 import PushDestination

import densepack
from densepack import components
from support.commands import read_json, served
from support.tables import two_kinds, write_csv
from support.training import run_steps

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("in_process_beam")]


def test_what_a_users_function_computes_in_the_stock_transform_is_served(tmp_path):
    rng, values = np.random.default_rng(0), two_kinds(300)[1]
    city = rng.choice(["Oslo", "Lima", "Pune"], 300)
    frame = pd.DataFrame(values, columns=map(str, range(1, 13))).assign(
        city=city, **{"0": city == "Oslo"}
    )
    frame.to_csv(path := tmp_path / "days.csv", index=False)
    settings = densepack.Settings(
        data={"path": str(path), "label": 0, "columns": "1..12", "split": "order"}
    )

    ingest = components.ExampleGen(settings, keep=["city"])
    statistics = stock.StatisticsGen(ingest.outputs["examples"])
    schema = stock.SchemaGen(statistics.outputs["statistics"])
    transform = stock.Transform(
        ingest.outputs["examples"],
        schema.outputs["schema"],
        preprocessing_fn="support.own_code.logged_with_a_city",
        disable_statistics=True,
    )
    trainer = components.Trainer(
        settings, transform.outputs["transformed_examples"], transform.outputs["transform_graph"]
    )
    evaluator = components.Evaluator(settings, ingest.outputs["examples"], trainer.outputs["model"])
    destination = {"filesystem": {"base_directory": str(tmp_path / "serving")}}
    pusher = stock.Pusher(
        trainer.outputs["model"],
        evaluator.outputs["blessing"],
        push_destination=PushDestination(**destination),
    )
    run_steps(tmp_path, ingest, statistics, schema, transform, trainer, evaluator, pusher)

    (graph,) = tmp_path.glob("Transform/transform_graph/*")
    shards = list(map(str, tmp_path.glob("Transform/transformed_examples/*/Split-train/*")))
    spec = tft.TFTransformOutput(str(graph)).transformed_feature_spec()
    computed = tf.io.parse_example(list(tf.data.TFRecordDataset(shards, "GZIP")), spec)
    model = tf.saved_model.load(str(served(tmp_path)[0]))
    found = model.signatures["transform"](
        values=np.float32(values[:200]), city=tf.constant(city[:200])
    )
    logs = np.log1p(values[:200])
    expected = np.nan_to_num((logs - np.nanmean(logs, axis=0)) / np.nanstd(logs, axis=0))
    assert_allclose(found["dense_x"], computed["dense_x"], atol=1e-6)
    assert_allclose(found["dense_x"], expected, atol=1e-4)
    assert_array_equal(found["city_index"], computed["city_index"])
    predicted = densepack.load(tmp_path).predict(frame[200:])["prediction"]
    assert list(predicted) == list(frame["0"][200:].astype(str))


def test_the_later_steps_follow_the_stock_csv_example_gen(tmp_path):
    (tmp_path / "data").mkdir()
    labels, values = two_kinds(300)
    frame = pd.read_csv(write_csv(tmp_path / "data/days.csv", labels, values)).assign(
        lane=np.arange(300) % 3
    )
    frame.to_csv(tmp_path / "data/days.csv", index=False)
    settings = {
        "root": str(tmp_path / "root"),
        "data": {"label": 0, "columns": "1..12", "features": {"lane": "category"}},
        "gate": {"accuracy": {"min": 0.7}},
        "evaluation": {"slices": ["lane"]},
    }
    ingest = stock.CsvExampleGen(str(tmp_path / "data"))
    baseline = components.Baseline(settings["root"])
    examples, old = ingest.outputs["examples"], baseline.outputs["model"]
    statistics = components.StatisticsGen(settings, examples)
    schema = components.SchemaGen(settings, examples)
    checks = components.DataChecks(settings, examples, statistics.outputs["statistics"], old)
    transform = components.Transform(settings, examples, schema.outputs["schema"])
    graph = transform.outputs["transform_graph"]
    trainer = components.Trainer(settings, transform.outputs["transformed_examples"], graph)
    model = trainer.outputs["model"]
    evaluator = components.Evaluator(settings, examples, model, old)
    pusher = components.Pusher(
        settings, model, examples, model_blessing=evaluator.outputs["blessing"]
    )
    outcome = {
        "evaluation": evaluator.outputs["evaluation"],
        "pushed_model": pusher.outputs["pushed_model"],
    }
    report = components.Report(settings, examples, graph, model=model, **outcome)
    run_steps(
        tmp_path,
        ingest,
        baseline,
        statistics,
        schema,
        checks,
        transform,
        trainer,
        evaluator,
        pusher,
        report,
    )

    summary = read_json(tmp_path / "root/summary.json")
    assert summary["pushed"] and sum(summary["rows"].values()) == 300
    assert list(summary["slices"]["lane"]) == ["0", "1", "2"]
    predicted = densepack.load(tmp_path / "root").predict(frame)["prediction"].astype(int)
    assert (predicted == labels).mean() > 0.8


def test_run_fn_serves_a_log_and_the_order_of_channels_that_tfx_has_sorted(tmp_path):
    labels, values = two_kinds(90)
    data = {"label": "0", "channels": {"speed": "1..6", "flow": "7..12"}}
    path = write_csv(tmp_path / "days.csv", labels, values)
    settings = {"data": data | {"path": str(path), "split": "order"}}
    ingest = components.ExampleGen(settings)
    schema = components.SchemaGen(settings, ingest.outputs["examples"])
    transform = stock.Transform(
        ingest.outputs["examples"],
        schema.outputs["schema"],
        preprocessing_fn="support.own_code.logged_channels",
        disable_statistics=True,
    )
    trainer = stock.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="densepack.run_fn",
        custom_config={"data": data},
    )
    run_steps(tmp_path, ingest, schema, transform, trainer)

    (model,) = tmp_path.glob("Trainer/model/*/Format-Serving")
    found = tf.saved_model.load(str(model)).signatures["transform"](values=np.float32(values[:60]))
    logs = np.log1p(values[:60])
    expected = np.nan_to_num((logs - np.nanmean(logs, axis=0)) / np.nanstd(logs, axis=0))
    assert_allclose(found["dense_x"], expected.reshape(60, 2, 6).swapaxes(1, 2), atol=1e-4)
