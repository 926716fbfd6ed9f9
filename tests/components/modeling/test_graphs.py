"""The graphs are ones that Grappler and TFLite accept."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import device_properties_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import cluster, tf_optimizer

from densepack import PackSpec, tasks
from densepack._upstream import autograph
from densepack.artifacts.layout import Label, columns_of
from densepack.core.moments import Moments
from densepack.modeling import architectures
from densepack.modeling.rocket import budget
from densepack.packing import arithmetic
from densepack.packing.scaling import fitted_scaling
from densepack.settings.model import Model
from support.fitting import FILLS, SCALES, apply, fit
from support.tables import two_kinds

VALUES = np.float32(two_kinds(40, 48)[1])
RAW = tf.TensorSpec([None, 48], tf.float32, "values")
CHANNELS = {"a": "a1..a24", "b": "b1..b24"}


@pytest.mark.pipeline
@pytest.mark.parametrize("per", ["column", "row"])
def test_every_fill_and_scale_agrees_with_tflite_and_with_its_optimized_graph(per):
    values = VALUES.copy()
    values[:, 24:] = values[:, 24:] * 640 + 9e8
    values[0], values[1, 3] = np.nan, np.inf
    layouts = {
        f"out{number}": fit(
            PackSpec(channels=CHANNELS, fill=fill, scale=scale, per=per, missing=[-1]), values
        )
        for number, (fill, scale) in enumerate(itertools.product(FILLS, SCALES))
    }

    @tf.function(input_signature=[RAW], autograph=False)
    def every(values):
        return {
            k: arithmetic.apply(values, fitted_scaling(x), x.pack)["dense_x"]
            for k, x in layouts.items()
        }

    model = tf.lite.TFLiteConverter.from_concrete_functions(
        [every.get_concrete_function()], tf.Module()
    ).convert()
    lite = tf.lite.Interpreter(model_content=model).get_signature_runner()(values=values)
    optimized = every(values)
    for key, layout in layouts.items():
        assert_allclose(lite[key], apply(layout, values), rtol=1e-5, atol=1e-3)
        assert_allclose(optimized[key], apply(layout, values), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("architecture", "task", "shape"),
    [
        ("rocket", "classification", (24, 2)),
        ("linear", "classification", (24, 2)),
        ("mlp", "regression", (24, 2)),
        ("conv", "classification", (24, 2)),
        ("conv", "classification", (6, 4, 2)),
        ("conv", "interval", (24, 2)),
    ],
)
def test_the_layout_pass_accepts_each_architecture_on_a_described_gpu(architecture, task, shape):
    autograph.exempt_own_code()
    spec = PackSpec(channels=CHANNELS, shape=shape, fill="linear", mask=True)
    layout, targets = fit(spec, VALUES), columns_of(("a", "b"), Moments.of(VALUES[:, :2]))
    label = Label(task=task, names=("a", "b"), classes={"x": 1, "y": 1}, targets=targets)
    layout = layout.model_copy(update={"label": label, "budget": budget.of(layout)})
    scaling, settings = fitted_scaling(layout), Model(architecture=architecture, task=task)
    model = architectures.build(settings, layout, tasks.named(task)(layout))
    serve = tf.function(
        lambda values: model(arithmetic.apply(values, scaling, spec)), autograph=False
    )
    frozen = convert_variables_to_constants_v2(serve.get_concrete_function(RAW))
    meta = tf.compat.v1.train.export_meta_graph(
        graph=frozen.graph, graph_def=frozen.graph.as_graph_def()
    )
    meta.collection_def["train_op"].node_list.value.append(frozen.outputs[0].name)
    for node in meta.graph_def.node:
        node.device = "/device:GPU:0"
    operations = {node.op for node in meta.graph_def.node}
    assert not operations & {"While", "StatelessWhile", "If", "StatelessIf", "Switch", "Enter"}

    gpu = device_properties_pb2.NamedDevice(name="/device:GPU:0")
    gpu.properties.type, gpu.properties.environment["architecture"] = "GPU", "6"
    config = tf.compat.v1.ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.optimizers.append("layout")
    rewrites.min_graph_nodes, rewrites.fail_on_optimizer_errors = -1, True
    optimized = tf_optimizer.OptimizeGraph(config, meta, cluster=cluster.Cluster(devices=[gpu]))
    transposed = any("LayoutOptimizer" in node.name for node in optimized.node)
    assert transposed == bool(operations & {"Conv2D", "AvgPool"})
