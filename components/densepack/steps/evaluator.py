"""TFX's Evaluator, with the baseline vetted before it and the results put in words after it."""

from google.protobuf import json_format
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig
from tfx import components
from tfx.components.evaluator import executor as evaluator
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import BaseChannel

from densepack._upstream.executors import BeamExecutor
from densepack.artifacts import ingest, versions
from densepack.artifacts.layout import Layout
from densepack.core import files
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.job.requested import Settings
from densepack.judging import gate, predictions, scoring
from densepack.steps.base import AnySettings, Artifacts, Executor, Parameters, model_in, uri


class EvaluatorExecutor(Executor, BeamExecutor, evaluator.Executor):
    """Scores the candidate and the served model, each through its own serving graph."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        plan = scoring.Plan.of(json_format.Parse(parameters["eval_config"], EvalConfig()))
        plan.examples = uri(inputs, "examples")
        job, record = plan.job(), ingest.IngestRecord.find(plan.examples)
        candidate, served = model_in(inputs, "model"), model_in(inputs, "baseline_model")
        served = served and versions.judged(served)
        if not candidate:
            raise InputError("the Evaluator's model is empty")
        layout, warnings = Layout.read(candidate), []
        if served and (mismatch := layout.mismatch(Layout.read(served))):
            served, warnings = None, [f"the served model is no baseline: {mismatch}"]
        old = Layout.read(served) if served else None
        if old and old.history > max(layout.history, record.eval_history if record else 0):
            cause = f"it takes {old.history} readings; give ExampleGen the baseline, to cut them"
            served, warnings = None, [f"the served model is no baseline: {cause}"]
        known = {*job.data.ids, *(side.column for side in layout.inputs)}
        if served and old and (gone := [s.column for s in old.inputs if s.column not in known]):
            warnings.append(f"the served model is scored without its feature {describe(gone)}")
        if served and old and _ends(old) != _ends(layout) and "coverage" in job.gate:
            plan.incomparable = ("coverage",)
            warnings.append("the served model has other quantiles, so coverage is not compared")
        if job.data.horizon and (own := {*job.slice_columns.values()} & {*job.data.labels}):
            warnings.append(f"{describe(sorted(own))} is forecast, and so gives no slices")

        plan.candidate, plan.baseline, plan.output = candidate, served, uri(outputs, "evaluation")
        config = {"eval_config": json_format.MessageToJson(gate.eval_config(plan))}
        super().run(
            inputs if served else inputs | {"baseline_model": []}, outputs, parameters | config
        )

        (blessing,) = outputs["blessing"]
        scores = gate.read_scores(plan.output, job, blessing.has_custom_property("blessed"))
        scores.warnings = warnings + gate.unguarded(scores, job)
        if record and record.rows["eval"] > (most := predictions.most_rows(job.task(layout))):
            scores.notes = [f"eval_predictions.parquet holds a random {most:,} of the eval rows"]
        scores.write(plan.output)
        if not scores.limited:  # TFX gives no verdict without a threshold.
            files.write(files.join(blessing.uri, "BLESSED"), "")
            blessing.set_int_custom_property("blessed", 1)


def _ends(layout: Layout) -> tuple[float, ...]:
    return layout.trained_label.quantiles[:1] + layout.trained_label.quantiles[-1:]


class Evaluator(components.Evaluator):
    """Judges a model as `gate` says, and gives `outputs["evaluation"]` and `outputs["blessing"]`.

    Args:
        settings: A config, or a mapping of its sections.
        examples: The raw examples, from any ExampleGen.
        model: A model that densepack's Trainer or `densepack.run_fn` exported.
        baseline_model: The model to compare with, from `Baseline` or from a Resolver.
    """

    EXECUTOR_SPEC = BeamExecutorSpec(EvaluatorExecutor)

    def __init__(
        self,
        settings: AnySettings,
        examples: BaseChannel,
        model: BaseChannel,
        baseline_model: BaseChannel | None = None,
    ) -> None:
        plan = scoring.Plan(
            settings=Settings.of(settings).custom_config("pack", "gate", "evaluation")
        )
        super().__init__(
            examples=examples,
            model=model,
            baseline_model=baseline_model,
            eval_config=gate.eval_config(plan),
            module_path=scoring.__name__,
        )
