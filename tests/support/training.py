"""Calls `run_fn` on the output of a real Transform step, which is made once for the same rows."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

import densepack
from densepack import components
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord
from densepack.job.resolved import Job
from densepack.serving.predictor import Predictor

_SCRATCH = tempfile.TemporaryDirectory()


def run_steps(folder, *steps):
    """Runs a pipeline of the user's own. A step's outputs are in `folder / <step> / <output>`."""
    store = sqlite_metadata_connection_config(str(folder / "metadata.sqlite"))
    LocalDagRunner().run(Pipeline("own", str(folder), store, list(steps)))


@functools.cache
def _transformed(text, sections):
    folder = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
    (path := folder / "rows.csv").write_text(text)
    settings = densepack.Settings.model_validate_json(sections)
    is_split = settings.data.split.by != "hash"
    paths = {"path": str(path)} if is_split else {"train": str(path), "eval": str(path)}
    settings = settings.changed(data=settings.data.changed(**paths))
    ingest = components.ExampleGen(settings, as_blocks=True)
    examples = ingest.outputs["examples"]
    schema = components.SchemaGen(settings, examples)
    transform = components.Transform(
        settings, examples, schema.outputs["schema"], materialize=not settings.data.horizon
    )
    run_steps(folder, ingest, schema, transform)
    return folder


def arguments_for(folder, frame, data, pack=None, **model):
    """Returns what the Trainer would give `run_fn`."""
    settings = densepack.Settings(data=data, pack=pack or {}, model=model)
    for_the_ingest = settings.model.model_dump(include={"task", "pretrained"})
    sections = settings.changed(model=for_the_ingest).model_dump_json()
    made = _transformed(frame.to_csv(index=False), sections)
    (graph,) = made.glob("Transform/transform_graph/*")
    step = "ExampleGen/examples" if settings.data.horizon else "Transform/transformed_examples"
    (examples,) = made.glob(f"{step}/*")
    return FnArgs(
        working_dir=str(examples),
        train_files=[f"{examples}/Split-train/*"],
        transform_graph_path=str(graph),
        serving_model_dir=str(folder / "model"),
        model_run_dir=str(folder / "run"),
        custom_config=Job.resolved(settings, IngestRecord.find(str(examples))).custom_config(),
    )


def train_on(folder, *job, **model):
    """Returns the exported model, which is in `folder / "model"`."""
    densepack.run_fn(arguments_for(folder, *job, **model))
    return Predictor(str(folder / "model"))


def loaded(folder, frame, data, **model):
    """Like `train_on`, but returns what `densepack.load` gives for the model."""
    arguments = arguments_for(folder, frame, data, **model)
    densepack.run_fn(arguments)
    IngestRecord.read(arguments.working_dir).write(str(folder / "model" / "assets.extra"))
    return densepack.load(folder / "model")


def train(folder, values, labels, pack=None, **model):
    """Like `train_on`, for readings in columns 1 and up, and labels `y0` and up."""
    labels = pd.DataFrame(np.reshape(labels, (len(values), -1))).add_prefix("y")
    frame = pd.DataFrame(values, columns=range(1, values.shape[1] + 1)).join(labels)
    data = {"label": list(labels), "columns": f"1..{values.shape[1]}"}
    return train_on(folder, frame, data, pack, **model)


def scored(model, values, **side):
    """Returns the probabilities, or else the prediction."""
    outputs = model(Rows(np.float32(values), side))
    return outputs.get("probabilities", outputs.get("prediction"))


def example(cells):
    """Serializes lists of floats, of integers or of bytes by name."""
    message = tf.train.Example()
    for name, values in cells.items():
        feature = message.features.feature[name]
        for value in values:
            kinds = {int: feature.int64_list, bytes: feature.bytes_list}
            kinds.get(type(value), feature.float_list).value.append(value)
    return message.SerializeToString()
