"""densepack's extractor and metric for TFMA. They work a batch at a time, not a row at a time."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma
from pydantic import BaseModel
from tensorflow_model_analysis.extractors.slice_key_extractor import SLICE_KEY_EXTRACTOR_STAGE_NAME
from tensorflow_model_analysis.metrics import metric_types

from densepack import tasks
from densepack.artifacts import examples, versions
from densepack.artifacts.examples import Rows, RowSample
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout
from densepack.framings.served import Served
from densepack.job.resolved import Job
from densepack.judging import default_gate, predictions, slices
from densepack.judging.rival import Learned
from densepack.reading import stored
from densepack.series.hierarchy import Hierarchy
from densepack.series.reconciliation import reconciled
from densepack.serving.predictor import Predictor
from densepack.tasks.base import NO_SERIES, Outputs, Sums, Task, added
from densepack.tasks.forecast import Forecast

CANDIDATE, BASELINE, NAIVE = "candidate", "baseline", "naive: "  # TFMA's names; the last a prefix.
ROWS, IN_SLICE = "rows", "in_slice_"
_MISSES = "misses"
_Measured = dict[str, Sums]  # By the name of a model or of a naive baseline.


class Plan(BaseModel):
    """What TFMA's workers need to know. It reaches them as the config of the metric."""

    settings: dict[str, Any]
    examples: str = ""  # These four folders are set once the step runs.
    candidate: str = ""
    baseline: str | None = None  # The version, whose judged model is scored.
    output: str = ""
    incomparable: tuple[str, ...] = ()  # Metrics to which `worse_by` cannot apply.

    @classmethod
    def of(cls, config: tfma.EvalConfig) -> "Plan":
        """Reads the plan back from TFMA's config."""
        return cls.model_validate_json(
            json.loads(config.metrics_specs[0].metrics[0].config)["plan"]
        )

    def layouts(self) -> list[Layout]:
        """Returns the candidate's, and then the served model's if there is one."""
        folders = self.candidate, self.baseline and versions.judged(self.baseline)
        return [Layout.read(folder) for folder in folders if folder]

    def job(self) -> Job:
        """Returns the settings, as the ingest resolved them."""
        return Job.resolved(
            self.settings, IngestRecord.find(self.examples) if self.examples else None
        )


def custom_extractors(
    eval_shared_model: Any, eval_config: tfma.EvalConfig, **_: Any
) -> list[tfma.extractors.Extractor]:
    """TFX's Evaluator calls this. TFMA computes its metrics after the stage of this name."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    step = _Score(Plan.of(eval_config), models[0].model_name)
    return [tfma.extractors.Extractor(SLICE_KEY_EXTRACTOR_STAGE_NAME, step)]


@beam.ptransform_fn
def _Score(batches: beam.PCollection, plan: Plan, name: str) -> beam.PCollection:
    rows = batches | beam.ParDo(_Parse(plan))
    if plan.job().has_totals:  # Forecasts are made to add up, so each needs all of its origin.
        keyed = rows | beam.FlatMap(_by_origins, _span_of_a_batch(plan))
        rows = keyed | beam.GroupByKey() | beam.MapTuple(_joined)
    found = rows | beam.ParDo(_Measure(plan, name)).with_outputs("sample", main="measured")
    _ = (
        found.sample
        | beam.CombineGlobally(predictions.merged).without_defaults()
        | beam.Map(_write_predictions, plan)
    )
    return found.measured


def _write_predictions(sample: RowSample, plan: Plan) -> None:
    record = IngestRecord.find(plan.examples)
    range_rows = record.range_rows if record else []
    predictions.write(sample, plan.job(), plan.candidate, range_rows, plan.output)


class _Parse(beam.DoFn):
    """Gives the rows of each batch, with the inputs of both models."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def setup(self) -> None:
        self._job = self._plan.job()
        self._inputs = [side for layout in self._plan.layouts() for side in layout.inputs]

    def process(self, extracts: tfma.Extracts) -> Iterator[Rows]:
        batch = extracts[tfma.constants.ARROW_RECORD_BATCH_KEY]
        # A window with no reading to predict still has a part in the others' forecasts.
        parse = stored.every_row_of if self._job.has_totals else stored.rows_of
        if len(rows := parse(batch, self._job, self._inputs)):
            yield rows


def _span_of_a_batch(plan: Plan) -> int:
    """Returns the milliseconds whose origins together give a model enough rows for one call."""
    record = IngestRecord.read(plan.examples)
    assert record.window
    return record.window.frequency.step * max(1, examples.ROWS_IN_A_CALL // len(record.parts))


def _by_origins(rows: Rows, span: int) -> Iterator[tuple[int, Rows]]:
    keys = rows.columns[examples.TIME] // span
    return ((key, rows[keys == key]) for key in np.unique(keys).tolist())


def _joined(key: int, parts: Iterable[Rows]) -> Rows:
    return Rows.joined(list(parts))


class _Measure(beam.DoFn):
    """Scores each model through its own serving graph, and each naive baseline, on raw rows."""

    def __init__(self, plan: Plan, name: str) -> None:
        self._plan, self._name = plan, name

    def setup(self) -> None:
        self._job = self._plan.job()
        self._models = {self._name: Predictor(self._plan.candidate)}
        self._hierarchy = None
        if self._job.has_totals and self._job.data.series:
            parts = IngestRecord.read(self._plan.examples).parts
            self._hierarchy = Hierarchy.of(self._job.data.series, parts)
        self._served = None
        if folder := self._plan.baseline:
            self._models[BASELINE] = Predictor(versions.judged(folder))
            self._served = Served.read(folder)
            self._learned = Learned(folder, self._served)

    def process(self, rows: Rows) -> Iterator[Any]:
        task = self._models[self._name].task
        outputs = {self._name: self._models[self._name](rows)}
        unlearned = np.ones(len(rows), bool)
        if self._served:
            rival, as_taken = self._models[BASELINE], self._served.in_own_form(rows, self._job)
            outputs[BASELINE] = rival.task.in_order_of(task, rival(as_taken))
            unlearned = ~self._learned(rows, as_taken)
        if self._hierarchy and self._job.window and isinstance(task, Forecast):
            reconcile = partial(reconciled, self._hierarchy, self._job.window, rows)
            outputs = {name: reconcile(own) for name, own in outputs.items()}
            kept = task.can_be_scored(rows, outputs[self._name])
            rows, unlearned = rows[kept], unlearned[kept]
            outputs = {name: {k: c[kept] for k, c in own.items()} for name, own in outputs.items()}
        if len(rows):
            yield from self._measured(rows, outputs, unlearned)

    def _measured(
        self, rows: Rows, outputs: dict[str, Outputs], unlearned: np.ndarray
    ) -> Iterator[Any]:
        task = self._models[self._name].task
        naive, truth = task.naive(rows), task.truth(rows)
        outputs |= {NAIVE + name: found for name, found in naive.items()}
        judges = dict.fromkeys(outputs, task) | {name: m.task for name, m in self._models.items()}

        series = rows.columns.get(examples.SERIES, np.zeros(len(rows), int))
        series = np.where(rows.columns.get(examples.OUTLIER, False), NO_SERIES, series)
        changes = task.usual_changes(rows)
        values = slices.values(rows, self._job)
        for key, chosen, actual in slices.groups(
            values, slices.values_ahead(rows, self._job), truth
        ):
            measured = {}
            for name, output in outputs.items():
                part = actual, {kind: cells[chosen] for kind, cells in output.items()}
                by_series = task.sums_by_series(series[chosen], changes[chosen], *part)
                measured[name] = judges[name].sums(*part) | by_series
            measured[self._name][ROWS] = len(actual)
            if not key:
                misses = {name: judges[name].misses(truth, o) for name, o in outputs.items()}
                kept = default_gate.sample(self._job, task, rows, misses, unlearned)
                measured[self._name][_MISSES] = kept
            yield {
                tfma.constants.SLICE_KEY_TYPES_KEY: [key],
                tfma.constants.PREDICTIONS_KEY: measured,
            }
        sample = predictions.sample(rows, values, task, outputs[self._name], naive)
        yield beam.pvalue.TaggedOutput("sample", sample)


class _Unwrap(metric_types.Preprocessor):
    def process(self, extracts: tfma.Extracts) -> Iterator[_Measured]:
        yield extracts[tfma.constants.PREDICTIONS_KEY]


class _Total(beam.CombineFn):
    def __init__(self, plan: str) -> None:
        self._plan = plan

    @cached_property
    def _job(self) -> Job:
        return Plan.model_validate_json(self._plan).job()

    @cached_property
    def _tasks(self) -> list[Task]:
        """The candidate's task, and then the served model's if there is one."""
        return [tasks.of(layout) for layout in Plan.model_validate_json(self._plan).layouts()]

    def create_accumulator(self) -> _Measured:
        return {}

    def add_input(self, total: _Measured, more: _Measured) -> _Measured:
        return total | {name: added(total.get(name, {}), sums) for name, sums in more.items()}

    def merge_accumulators(self, accumulators: Iterable[_Measured]) -> _Measured:
        return self.add_inputs({}, accumulators)

    def extract_output(self, total: _Measured) -> dict[metric_types.MetricKey, Any]:
        task, found = self._tasks[0], dict[metric_types.MetricKey, Any]()
        with np.errstate(invalid="ignore", divide="ignore"):
            finished = {name: self._tasks[name == BASELINE].finish(s) for name, s in total.items()}
            naive = [sums for name, sums in total.items() if name.startswith(NAIVE)]
            for name, (metrics, _) in finished.items():
                metrics |= task.against(total[name], naive)
            own = next(name for name in total if ROWS in total[name])
            judged = {m for m, v in finished[own][0].items() if np.isfinite(v)}
            judged = judged if total[own][ROWS] >= self._job.evaluation.min_rows else set()
            finished[own][0].update(self._shortfalls(total, own, finished[own][0]))
            for name, (metrics, tables) in finished.items():
                metrics |= self._for_the_gate(metrics, judged)
                metrics |= {ROWS: total[name][ROWS]} if ROWS in total[name] else {}
                found |= {_key(metric, name): float(value) for metric, value in metrics.items()}
                found |= {_key(t, name): table for t, table in tables.items() if name != BASELINE}
        return found

    def _shortfalls(
        self, total: _Measured, own: str, metrics: dict[str, float]
    ) -> dict[str, float]:
        """The default gate's tests are of the whole, but TFMA looks for them in every slice."""
        if _MISSES not in total[own]:
            return dict.fromkeys(default_gate.tests(self._job, has_served=True), 0)
        naive = [name for name in total if name.startswith(NAIVE)]
        served = BASELINE if BASELINE in total else None
        rows, skill = total[own][_MISSES].rows, metrics.get("series_skill", 0)
        return default_gate.shortfalls(self._job, rows, own, naive, served, skill)

    def _for_the_gate(self, metrics: dict[str, float], judged: set[str]) -> dict[str, float]:
        """TFMA holds a limit against every slice, so a slice that is exempt gets a pass."""
        return {
            IN_SLICE + name: metrics.get(name, limit.inside) if name in judged else limit.inside
            for name, limit in self._job.limits.items()
            if limit.slices
        }


def _key(name: str, model: str) -> metric_types.MetricKey:
    return metric_types.MetricKey(name=name, model_name=model, example_weighted=None)


class TaskMetrics(metric_types.Metric):
    """All the metrics that suit the models' task."""

    def __init__(self, plan: str, name: str = "task_metrics") -> None:
        super().__init__(_computations, plan=plan, name=name)


def _computations(plan: str, name: str) -> metric_types.MetricComputations:
    return [metric_types.MetricComputation([_key(name, "")], [_Unwrap()], _Total(plan))]
