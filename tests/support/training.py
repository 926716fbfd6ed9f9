"""Calls `run_fn` on rows packed here, which is much quicker than a pipeline."""

import numpy as np
import tensorflow as tf
from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io
from tfx.components.trainer.fn_args_utils import FnArgs

import densepack
from densepack.modeling.predictor import Predictor
from densepack.packing import arithmetic
from densepack.packing.scaling import fitted_scaling
from densepack.recipe import Recipe
from support import fitting


def train(folder, values, labels, pack=None, data=None, **model):
    """Returns the exported model, which is in `folder / "model"`."""
    labels = np.float32(labels).reshape(len(values), -1)
    names = [f"y{index}" for index in range(labels.shape[1])]
    data = {"label": names} | (data or {"columns": f"1..{values.shape[1]}"})
    sections = {"data": data, "pack": pack or {}, "model": model}
    spec = Recipe.model_validate(sections).spec
    layout = fitting.fit(spec, values)
    features = arithmetic.apply(np.float32(values), fitted_scaling(layout), spec)
    features = {key: tensor.numpy() for key, tensor in features.items()}
    features |= {f"{name}_x": labels[:, [index]] for index, name in enumerate(names)}

    assets = folder / "graph" / "transform_fn" / "assets"
    assets.mkdir(parents=True)
    (assets / "dense_layout.json").write_text(layout.model_dump_json())
    stored = {key: tf.io.FixedLenFeature(a.shape[1:], tf.float32) for key, a in features.items()}
    metadata = dataset_metadata.DatasetMetadata.from_feature_spec(stored)
    metadata_io.write_metadata(metadata, str(folder / "graph" / "transformed_metadata"))
    with tf.io.TFRecordWriter(str(folder / "train")) as writer:
        for row in range(len(values)):
            writer.write(example({key: array[row].ravel() for key, array in features.items()}))
    arguments = FnArgs(
        train_files=[str(folder / "train")],
        transform_graph_path=str(folder / "graph"),
        serving_model_dir=str(folder / "model"),
        model_run_dir=str(folder / "run"),
        custom_config=sections,
    )
    densepack.run_fn(arguments)
    return Predictor(str(folder / "model"))


def example(cells):
    """Serializes lists of floats, of integers or of bytes by name."""
    message = tf.train.Example()
    for name, values in cells.items():
        feature = message.features.feature[name]
        for value in values:
            kinds = {int: feature.int64_list, bytes: feature.bytes_list}
            kinds.get(type(value), feature.float_list).value.append(value)
    return message.SerializeToString()
