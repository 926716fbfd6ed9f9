"""The steps that end a run: they write its summary and report, and fail it if it was refused."""

import numpy as np
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import standard_artifacts
from tfx.types.experimental import simple_artifacts
from tfx.utils import path_utils

from densepack import examples, files, versions
from densepack.errors import Refused
from densepack.judging import scores
from densepack.judging.scores import Scores
from densepack.layout import Layout
from densepack.modeling import curves
from densepack.packing.analyzer import fitted_layout
from densepack.recipe import Recipe
from densepack.reporting import page
from densepack.reporting.summary import REPORT, Summary
from densepack.steps.base import Artifacts, Component, Parameters, Timed, spec, uri
from densepack.steps.data_checks import Findings

_SAMPLE_CELLS = 1 << 20
# In the order of the steps that make them.
_BEFORE_TRAINING = {
    "baseline": standard_artifacts.Model,
    "examples": standard_artifacts.Examples,
    "statistics": standard_artifacts.ExampleStatistics,
    "schema": standard_artifacts.Schema,
    "findings": simple_artifacts.File,
    "transform_graph": standard_artifacts.TransformGraph,
}
_AFTER_TRAINING = {
    "model": standard_artifacts.Model,
    "model_run": standard_artifacts.ModelRun,
    "evaluation": standard_artifacts.ModelEvaluation,
    "pushed_model": standard_artifacts.PushedModel,
}


class ReportExecutor(Timed):
    """Writes `layout.json`, `report.html` and `summary.json`, to the root and as artifacts."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        recipe, root = Recipe.model_validate_json(parameters["settings"]), parameters["root"]
        census, findings = examples.census(uri(inputs, "examples")), Findings.read(inputs)
        stopped = findings.lines and recipe.checks.on_drift == "stop"
        made = [inputs[key][0] for key in _BEFORE_TRAINING | _AFTER_TRAINING if inputs.get(key)]
        summary = Summary(
            verdict="stopped" if stopped else "fitted",
            reason=f"the data has changed ({findings.lines[0]})"
            if stopped
            else "no model was trained",
            served=versions.latest(root),
            rows=census.rows,
            unlabelled_rows=census.unlabelled,
            warnings=census.warnings,
            drift=findings.lines,
            steps=self.steps_behind(made),
        )
        rows = max(50, _SAMPLE_CELLS // len(recipe.data.names))
        material = page.Material(
            layout=fitted_layout(uri(inputs, "transform_graph"), recipe.spec),
            rows=examples.sample(uri(inputs, "examples"), "train", rows),
            class_column=recipe.data.labels[0] if census.classes["train"] else None,
            shift=findings.shift,
        )
        if inputs.get("model"):
            _add_model(summary, material, inputs)
            classes = material.layout.trained_label.classes
            material.table_rows = (
                *classes,
                *sorted(census.classes["eval"].keys() - classes.keys()),
            )

        html = page.render(parameters["name"], summary, material)
        for folder in uri(outputs, "report"), root:
            files.write(files.join(folder, REPORT), html, "text/html")
        material.layout.write(root)
        for folder in uri(outputs, "summary"), root:
            summary.write(folder)
        (artifact,) = outputs["summary"]
        artifact.set_string_custom_property("verdict", summary.headline)
        for name, value in summary.metrics.items():
            if value is not None:
                artifact.set_float_custom_property(name, value)


def _add_model(summary: Summary, material: page.Material, inputs: Artifacts) -> None:
    found = Scores.model_validate_json(
        files.read(files.join(uri(inputs, "evaluation"), scores.FILE_NAME))
    )
    summary.metrics, summary.trivial_metrics = found.metrics, found.trivial
    summary.baseline_metrics = found.baseline
    summary.warnings += found.notes
    summary.pushed = bool(inputs["pushed_model"][0].get_int_custom_property("pushed"))
    if found.failures:
        summary.verdict, summary.reason = "refused", "; ".join(found.failures)
    elif not summary.pushed:
        summary.verdict, summary.reason = "unchanged", "the candidate is the served model"
    else:
        passed = (
            "the model passed its gate"
            if found.limited
            else "no gate applies, so nothing was checked"
        )
        summary.verdict, summary.reason = "pushed", passed

    learning = files.read(files.join(uri(inputs, "model_run"), curves.FILE_NAME))
    material.curves = curves.Curves.model_validate_json(learning)
    material.layout = Layout.read(path_utils.serving_model_dir(uri(inputs, "model")))
    material.table = np.array(found.table)


class Report(Component):
    """Tells what the run did. Without the inputs from training, it tells of the data alone."""

    SPEC_CLASS = spec(
        inputs=_BEFORE_TRAINING | _AFTER_TRAINING,
        outputs={"summary": simple_artifacts.Metrics, "report": simple_artifacts.File},
        parameters=("name", "root", "settings"),
        optional=_AFTER_TRAINING,
    )
    EXECUTOR_SPEC = ExecutorClassSpec(ReportExecutor)


class DataGateExecutor(ReportExecutor):
    """Does nothing unless the data has changed; then it reports, and fails the run."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        if Findings.read(inputs).lines:
            super().run(inputs, outputs, parameters)
            raise Refused(Summary.read(uri(outputs, "summary")).headline)


class DataGate(Report):
    """Stands before the Trainer when `checks.on_drift` is `stop`."""

    EXECUTOR_SPEC = ExecutorClassSpec(DataGateExecutor)


class VerdictExecutor(Timed):
    """Raises if the gate refused the model."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        summary = Summary.read(uri(inputs, "summary"))
        if summary.verdict == "refused":
            raise Refused(summary.headline)


class Verdict(Component):
    """Fails a refused run. It is a step apart because a failed step publishes no artifact."""

    SPEC_CLASS = spec(inputs={"summary": simple_artifacts.Metrics}, outputs={}, parameters=())
    EXECUTOR_SPEC = ExecutorClassSpec(VerdictExecutor)
