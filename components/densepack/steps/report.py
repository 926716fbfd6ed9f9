"""The step that tells what a run did."""

from datetime import UTC, datetime

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel, standard_artifacts
from tfx.types.experimental import simple_artifacts

from densepack import framings
from densepack.artifacts import outcomes, scores, versions
from densepack.artifacts.curves import Curves
from densepack.artifacts.findings import CheckResults
from densepack.artifacts.layout import Layout
from densepack.artifacts.pretrained import PretrainedRecord
from densepack.artifacts.scores import Scores
from densepack.artifacts.summary import REPORT, Summary
from densepack.core import files
from densepack.ingest import foreign
from densepack.job.resolved import Job
from densepack.judging import importance, uncertainty
from densepack.reading import stored
from densepack.reporting import page
from densepack.serving.predictor import Predictor
from densepack.steps.base import (
    AnySettings,
    Artifacts,
    Executor,
    Parameters,
    Text,
    as_parameter,
    filled,
    job_in,
    model_in,
    spec,
    top_level,
    uri,
)

_SAMPLE_CELLS = 1 << 20
_ON_THE_REFIT = {
    True: (
        "the pushed model is the judged one, fitted again with the eval rows; "
        "the metrics are from before"
    ),
    False: "the judged model was pushed as it was, since its refit did worse on the eval rows",
}
# These are in the order of the steps that make them.
_INPUTS = {
    "baseline": standard_artifacts.Model,
    "examples": standard_artifacts.Examples,
    "statistics": standard_artifacts.ExampleStatistics,
    "schema": standard_artifacts.Schema,
    "anomalies": standard_artifacts.ExampleAnomalies,
    "transform_graph": standard_artifacts.TransformGraph,
    "hyperparameters": standard_artifacts.HyperParameters,
    "model": standard_artifacts.Model,
    "model_run": standard_artifacts.ModelRun,
    "evaluation": standard_artifacts.ModelEvaluation,
    "pushed_model": standard_artifacts.PushedModel,
}


class ReportExecutor(Executor):
    """Writes the summary and the report: as artifacts, to the root, and into a new version."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        root, material = parameters["root"], self.on_the_data(inputs, parameters)
        if (model := model_in(inputs, "model")) and inputs.get("evaluation"):
            _add_model(material, model, inputs)
            with files.replacing(files.join(root, scores.PREDICTIONS)) as file:
                file.write(files.read(files.join(uri(inputs, "evaluation"), scores.PREDICTIONS)))
        self.publish(material, outputs, root)

    def publish(self, material: page.Material, outputs: Artifacts, root: str) -> None:
        """Writes the files."""
        summary = material.summary
        html, folders = page.render(material), [root]
        # A run that was killed just after its push left the version without its report.
        if summary.served and summary.verdict in ("pushed", "unchanged"):
            extras = versions.Version(summary.served).extras
            folders += [] if files.exists(files.join(extras, Summary.file_name)) else [extras]
        material.layout.write(root)
        for folder in uri(outputs, "report"), *folders:
            files.write(files.join(folder, REPORT), html, "text/html")
        for folder in uri(outputs, "summary"), *folders:
            summary.write(folder)
        self.show(outputs["summary"][0], summary.headline, summary.metrics)

    def on_the_data(self, inputs: Artifacts, parameters: Parameters) -> page.Material:
        """Returns all that can be said before training."""
        job, examples = job_in(parameters, inputs), uri(inputs, "examples")
        record, served = foreign.record_of(examples, job), versions.served(parameters["root"])
        findings = (
            inputs.get("anomalies") and CheckResults.find(uri(inputs, "anomalies"))
        ) or CheckResults()
        baseline = inputs.get("baseline") and outcomes.BaselineRecord.find(uri(inputs, "baseline"))
        summary = Summary(
            verdict="fitted",
            reason="no model was trained",
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            served=served.folder if served else None,
            rows=record.rows,
            unlabelled_rows=record.unlabelled,
            warnings=record.warnings + (baseline.warnings if baseline else []),
            notes=record.notes,
            drift=findings.lines,
            steps=self.steps_behind([inputs[key][0] for key in _INPUTS if inputs.get(key)]),
        )
        if findings.lines and job.checks.on_drift == "stop":
            summary.verdict = "stopped"
            summary.reason = f"the data has changed ({findings.lines[0]})"
        layout = Layout.fitted(uri(inputs, "transform_graph"), job.spec)
        rows = stored.sample(examples, "train", job, max(50, _SAMPLE_CELLS // len(layout.columns)))
        return page.Material(parameters["name"], job, summary, record, layout, rows, findings.shift)


def _add_model(material: page.Material, model: str, inputs: Artifacts) -> None:
    summary = material.summary
    job = material.job
    found = Scores.read(uri(inputs, "evaluation"))
    curves = Curves.find(uri(inputs, "model_run")) if inputs.get("model_run") else None
    summary.metrics, summary.baseline_metrics = found.metrics, found.baseline
    summary.guess_metrics = found.guesses
    summary.trivial_metrics = next(iter(found.guesses.values()))
    summary.slices = found.slices
    summary.error_by_step = found.error_by_step
    summary.checked = found.limited
    summary.warnings += found.warnings
    summary.notes += found.notes + (curves.notes if curves else [])
    summary.candidates = {**curves.candidates} if curves else {}
    if inputs.get("hyperparameters"):
        summary.tuned = outcomes.read_tuned_keys(uri(inputs, "hyperparameters"))
    _add_verdict(summary, found, inputs)
    if job.model.refit and summary.pushed:
        summary.notes.append(_ON_THE_REFIT[summary.refitted])

    material.layout = Layout.read(model)
    # Shuffling each input in turn would take a pretrained model longer than the rest of the run.
    blocks, others = ({}, {}) if PretrainedRecord.find(model) else _importance(model, job, inputs)
    summary.importance = blocks | others
    lines = scores.read_predictions(uri(inputs, "evaluation")).to_pandas()
    if job.data.horizon and summary.metrics.get("skill") is not None:
        summary.skill_interval = uncertainty.skill_interval(lines, summary.metrics["skill"] or 0)
    material.trained = page.Trained(found, lines, curves, blocks, others)


def _importance(
    model: str, job: Job, inputs: Artifacts
) -> tuple[dict[str, float], dict[str, float]]:
    predictor = Predictor(model)
    layout = predictor.layout
    size = importance.rows_needed(layout)
    rows = stored.sample(uri(inputs, "examples"), "eval", job, size, layout.inputs)
    positions = framings.of(job).positions(layout.pack)[: layout.pack.length]
    return importance.measure(predictor, rows, positions)


def _add_verdict(summary: Summary, found: Scores, inputs: Artifacts) -> None:
    push = outcomes.PushRecord(verdict="withheld", reason="this pipeline has no Pusher")
    if inputs.get("pushed_model"):
        (artifact,) = inputs["pushed_model"]
        by_stock = outcomes.PushRecord(
            verdict="pushed" if artifact.get_int_custom_property("pushed") else "withheld"
        )
        push = outcomes.PushRecord.find(artifact.uri) or by_stock
    passed = (
        "the model passed its gate" if found.limited else "no gate applies, so nothing was checked"
    )
    summary.verdict = push.verdict
    summary.reason = push.reason or passed
    summary.pushed = push.verdict == "pushed"
    summary.served = push.version or summary.served
    summary.refitted = push.refitted
    if found.failures and not push.forced:
        summary.verdict, summary.reason = "refused", "; ".join(found.failures)
    elif found.failures and summary.pushed:
        summary.checked = False
        summary.reason = f"--force overrode the gate: {'; '.join(found.failures)}"


class Report(BaseComponent):
    """Writes `summary.json`, `report.html`, `layout.json` and `eval_predictions.parquet` to `root`.

    It also gives the first two as `outputs["summary"]` and `outputs["report"]`. Each optional input
    is the output of that name of an earlier step, and adds its part. Without a `model` and the
    `evaluation` of densepack's Evaluator, the report is on the data alone.

    Args:
        settings: A config, or a mapping of its sections.
        examples: The raw examples, from any ExampleGen.
        transform_graph: The graph of any Transform that packs them.
        root: By default, that of the settings. So is the `name` that heads the page.
    """

    SPEC_CLASS = spec(
        inputs=_INPUTS,
        outputs={"summary": simple_artifacts.Metrics, "report": simple_artifacts.File},
        parameters=("name", "root", "settings"),
        optional=_INPUTS.keys() - {"examples", "transform_graph"},
    )
    EXECUTOR_SPEC = ExecutorClassSpec(ReportExecutor)

    def __init__(
        self,
        settings: AnySettings,
        examples: BaseChannel,
        transform_graph: BaseChannel,
        *,
        baseline: BaseChannel | None = None,
        statistics: BaseChannel | None = None,
        schema: BaseChannel | None = None,
        anomalies: BaseChannel | None = None,
        hyperparameters: BaseChannel | None = None,
        model: BaseChannel | None = None,
        model_run: BaseChannel | None = None,
        evaluation: BaseChannel | None = None,
        pushed_model: BaseChannel | None = None,
        root: Text | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            filled(
                self,
                examples=examples,
                transform_graph=transform_graph,
                baseline=baseline,
                statistics=statistics,
                schema=schema,
                anomalies=anomalies,
                hyperparameters=hyperparameters,
                model=model,
                model_run=model_run,
                evaluation=evaluation,
                pushed_model=pushed_model,
                settings=as_parameter(settings),
                root=top_level(settings, "root", root),
                name=top_level(settings, "name", name, "densepack"),
            )
        )
