"""`densepack.pack` inside real tf.Transform, on Beam."""

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from tensorflow_transform.tf_metadata import dataset_metadata
from tfx_bsl.public import tfxio

import densepack
from densepack import PackSpec
from densepack.artifacts.layout import Layout
from support.tables import REPOSITORY, two_kinds

pytestmark = pytest.mark.pipeline

SCALERS = {"z_score": StandardScaler, "robust": RobustScaler, "min_max": MinMaxScaler}


def transformed(folder, name, feature_spec, specs, batch=2):
    """Fits several specs in one `preprocessing_fn`, and returns what it makes of the same file."""

    def preprocessing_fn(inputs):
        return {key: x for spec in specs for key, x in densepack.pack(inputs, spec).items()}

    path = str(REPOSITORY / "tests" / "data" / name)
    schema = dataset_metadata.DatasetMetadata.from_feature_spec(feature_spec).schema
    source = tfxio.TFExampleRecord(path, schema=schema, telemetry_descriptors=["test"])
    with beam.Pipeline(FnApiRunner()) as pipeline, tft_beam.Context(str(folder / "temp")):
        data = pipeline | source.BeamSource(batch), source.TensorAdapterConfig()
        _ = (
            data
            | tft_beam.AnalyzeDataset(preprocessing_fn)
            | tft_beam.WriteTransformFn(str(folder))
        )
    records = list(tf.data.TFRecordDataset(path, "GZIP" if name.endswith(".gz") else ""))
    layer = tft.TFTransformOutput(str(folder)).transform_features_layer()
    return {key: x.numpy() for key, x in layer(tf.io.parse_example(records, feature_spec)).items()}


def test_hand_arithmetic(tmp_path, caplog):
    names = ["blank_first", "special", "skewed", "constant", "never", "count"]
    features = {name: tf.io.VarLenFeature(tf.float32) for name in names}
    features["count"] = tf.io.VarLenFeature(tf.int64)
    features["constant"] = tf.io.FixedLenFeature([], tf.float32)
    spec = PackSpec(columns=names, mask=True)
    median = PackSpec(columns="skewed", fill="median", scale="none", name="median")
    found = transformed(tmp_path, "cases.tfrecord", features, [spec, median])

    z = 1.5**0.5
    blank_first, special, _, constant, never, count = found["dense_x"].T
    assert_allclose(blank_first, [0, -z, 0, z, 0, 0], atol=1e-6)
    assert_allclose(special, [-z, 0, 0, z, 0, 0], atol=1e-6)
    assert_array_equal(found["dense_mask_x"][:, 1], [0, 0, 1, 0, 1, 1])
    assert_array_equal(found["median_x"][:, 0], [1, 2, 2, 100, 2, 2])
    assert_array_equal([constant, never], 0)
    assert_array_equal(count, [-1, 1, 0, -1, 1, 0])
    columns = Layout.fitted(str(tmp_path), spec).columns
    assert [(c.mean, c.observed, c.missing) for c in columns[:2]] == [(62, 3, 3), (2, 3, 3)]
    assert (columns[4].mean, columns[4].std) == (None, None)
    assert "never: blank in every training row" in caplog.text
    stored = tft.TFTransformOutput(str(tmp_path)).transformed_feature_spec()
    assert stored == densepack.feature_spec(spec) | densepack.feature_spec(median)


def test_agrees_with_scikit_learn(tmp_path):
    features = {str(name): tf.io.VarLenFeature(tf.float32) for name in range(1, 13)}
    cases = [("mean", "z_score"), ("median", "robust"), ("mean", "min_max")]
    specs = [PackSpec(columns="1..12", fill=fill, scale=scale, name=scale) for fill, scale in cases]
    found = transformed(tmp_path, "days.tfrecord.gz", features, specs, batch=7)
    values = np.float32(two_kinds(60)[1]).astype(float)
    for fill, scale in cases:
        filled = SimpleImputer(strategy=fill).fit_transform(values)
        assert_allclose(
            found[f"{scale}_x"], SCALERS[scale]().fit(values).transform(filled), atol=1e-6
        )


@pytest.mark.filterwarnings("ignore")
def test_the_beam_graph_does_not_grow_with_the_width(tmp_path):
    def steps(width):
        spec = PackSpec(columns=f"1..{width}", fill="median")
        features = {name: tf.io.FixedLenFeature([], tf.float32) for name in spec.names}
        metadata = dataset_metadata.DatasetMetadata.from_feature_spec(features)
        pipeline = beam.Pipeline(FnApiRunner())
        with tft_beam.Context(str(tmp_path / str(width))):
            data = pipeline | beam.Create([dict.fromkeys(spec.names, 1.0)]), metadata
            _ = data | tft_beam.AnalyzeDataset(lambda inputs: densepack.pack(inputs, spec))
        return len(pipeline.applied_labels)

    assert steps(2) == steps(40)
