"""The steps after the push: one predicts with the served model, and one watches it."""

import tempfile

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel, standard_artifacts
from tfx.types.experimental import simple_artifacts

from densepack.artifacts.monitoring import PAGE
from densepack.artifacts.workspace import Workspace
from densepack.core import files
from densepack.reporting import monitor_page
from densepack.serving import destination, output
from densepack.serving.prediction import STALE, Prediction
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.settings.format import Format
from densepack.steps.base import (
    Artifacts,
    Executor,
    Location,
    Parameters,
    as_text,
    filled,
    spec,
    uri,
)
from densepack.watching import monitor, rows


def _query(parameters: Parameters) -> Query:
    """The condition that chose a model's training rows is no guide to today's."""
    return Query(parameters["data"], Format(where=parameters.get("where") or None))


class PredictExecutor(Executor):
    """Does what `densepack predict` does, with `--log` for a forecast."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        model, (artifact,) = PushedModel(parameters["root"]), outputs["predictions"]
        query = _query(parameters)
        destination.check(parameters["out"], model, query)
        with tempfile.TemporaryDirectory() as scratch:
            prediction = Prediction(model, query, scratch)
            lines = prediction.logged() if model.layout.history else prediction.columns()
            output.write(lines, parameters["out"])
        name = parameters["out"].rpartition("/")[2]
        files.copy(parameters["out"], files.join(artifact.uri, name))
        artifact.set_string_custom_property("version", str(model.version.number))
        artifact.set_string_custom_property("warnings", "\n".join(prediction.warnings))


class Predict(BaseComponent):
    """Writes the served model's predictions to `out`, and a copy to `outputs["predictions"]`.

    A forecast is also added to the root's log. The step reads files that are no artifacts, so the
    pipeline's cache has to be off.

    Args:
        root: The folder that holds `serving`.
        data: A file, a folder or a glob.
        out: A CSV or a `.parquet` file.
        where: For a BigQuery table, the condition that chooses its rows.
    """

    SPEC_CLASS = spec(
        {},
        {"predictions": standard_artifacts.InferenceResult},
        ("root", "data", "out", "where"),
        ("where",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(PredictExecutor)

    def __init__(
        self, root: Location, data: Location, out: Location, *, where: str | None = None
    ) -> None:
        places = {"root": as_text(root), "data": as_text(data), "out": as_text(out)}
        super().__init__(filled(self, **places, where=where))


class MonitorExecutor(Executor):
    """Does what `densepack monitor` does. Rows to predict may well have no labels yet."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        model, query = PushedModel(parameters["root"]), _query(parameters)
        if rows.lacks_labels(model, query):
            found = monitor.blank(model)
            found.reason = "the data has no labels to score the model against"
        else:
            with tempfile.TemporaryDirectory() as scratch:
                found = monitor.monitor(model, query, Workspace(scratch))
        for artifact in inputs.get("predictions") or ():
            said = artifact.get_string_custom_property("warnings")
            found.warnings = list(dict.fromkeys([*said.splitlines(), *found.warnings]))
            found.reason += f"; {STALE} since the last forecast" * (STALE in said)
        monitor_page.publish(found, model.task, root := model.version.root)
        found.write(uri(outputs, "summary"))
        files.copy(files.join(root, PAGE), files.join(uri(outputs, "report"), PAGE))
        self.show(outputs["summary"][0], found.headline, found.metrics)


class Monitor(BaseComponent):
    """Writes `monitor.json` and `monitor.html` to `root`, and as `summary` and `report`.

    It succeeds whatever it finds. `Verdict` fails the run if the model has degraded. The arguments
    are those of `Predict`, whose output adds its warnings. Here too the cache has to be off.
    """

    SPEC_CLASS = spec(
        inputs={"predictions": standard_artifacts.InferenceResult},
        outputs={"summary": simple_artifacts.Metrics, "report": simple_artifacts.File},
        parameters=("root", "data", "where"),
        optional=("predictions", "where"),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(MonitorExecutor)

    def __init__(
        self,
        root: Location,
        data: Location,
        *,
        where: str | None = None,
        predictions: BaseChannel | None = None,
    ) -> None:
        places = {"root": as_text(root), "data": as_text(data)}
        super().__init__(filled(self, **places, where=where, predictions=predictions))
