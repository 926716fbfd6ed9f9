"""The Trainer's `run_fn`."""

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras
from tfx.components.trainer.fn_args_utils import FnArgs

from densepack import compat, files, versions
from densepack.errors import InputError
from densepack.modeling import architectures, curves, descent, own_code, ridge, rocket, warm_start
from densepack.modeling.curves import Curves
from densepack.modeling.dataset import TrainingData
from densepack.modeling.export import export
from densepack.modeling.tasks import Regression, Task, task_of
from densepack.packing.analyzer import fitted_layout
from densepack.recipe import Model, Recipe

_SOLVED_CELLS = 1 << 25  # rows times features: the most that is solved for in memory


def run_fn(fn_args: FnArgs) -> None:
    """Trains on the packed tensor as the `model` section says, and exports the model.

    `custom_config` holds the same `data` and `pack` sections as the Transform step's.
    """
    recipe = Recipe.from_custom_config(fn_args.custom_config)
    settings = recipe.model
    layout = fitted_layout(fn_args.transform_graph_path, recipe.spec)
    if layout.pack.model_dump() != recipe.spec.model_dump():
        raise InputError("give Transform and Trainer the same data and pack sections")
    transformed = tft.TFTransformOutput(fn_args.transform_graph_path).transformed_feature_spec()
    data = TrainingData(fn_args.train_files, recipe, transformed)
    layout.label = data.label
    task = task_of(layout)

    compat.exempt_from_autograph()
    keras.utils.set_random_seed(settings.seed)
    if ":" in settings.network:
        model = own_code.model(settings.network, recipe.spec, task, data)
    else:
        model = architectures.build(settings, recipe.spec, task.shape)
    if settings.loss and ":" in settings.loss:
        loss = own_code.loss(settings.loss, model, task, data)
    else:
        loss = task.loss(settings)

    solvable, done = settings.network == "rocket", False
    if start := _starting_model(settings, fn_args.base_model):
        warm_start.restore(model, layout, start)
    elif solvable:
        learning, rows = _solve(model, task, data, fn_args.model_run_dir)
        done = rows == data.rows and not settings.epochs and settings.loss in (None, "mse")
    if not done:
        lines = descent.train(model, loss, data, settings, fn_args.model_run_dir, solvable)
        epochs = range(1, len(lines["training rows"]) + 1)
        learning = Curves(x_label="epoch", y_label="loss", x=list(epochs), lines=lines)

    files.write(files.join(fn_args.model_run_dir, curves.FILE_NAME), learning.model_dump_json())
    export(model, layout, fn_args.serving_model_dir, settings.tflite)


def _starting_model(settings: Model, base_model: str | None) -> str | None:
    """Returns the export to continue from. While nothing is served, `served` starts cold."""
    if settings.warm_start not in (None, "served"):
        return versions.resolve(str(settings.warm_start))
    return base_model if base_model and versions.is_model(base_model) else None


def _solve(model: keras.Model, task: Task, data: TrainingData, log_dir: str) -> tuple[Curves, int]:
    """Fits the default model in closed form. Returns its curve, and how many rows it took in."""
    layer = model.get_layer("features")
    features, labels, weights = data.sample(_SOLVED_CELLS // sum(layer.group_sizes))
    rows = keras.Model(model.input, layer.input)(features).numpy()
    if isinstance(task, Regression):
        targets = (labels - task.mean) / task.std
    else:
        targets = np.eye(task.shape[0])[labels[:, 0].astype(int)]
    logits = not isinstance(task, Regression)
    curve = rocket.fit(layer, model.get_layer("head"), rows, targets, weights, logits).curve
    with tf.summary.create_file_writer(files.join(log_dir, "ridge")).as_default():
        for step, error in enumerate(curve):
            tf.summary.scalar("leave_one_out_error_by_penalty", error, step)
    lines = {"each training row, left out in turn": curve}
    x = ridge.PENALTIES.tolist()
    return Curves(x_label="penalty", y_label="squared error", x=x, lines=lines, log_x=True), len(
        rows
    )
