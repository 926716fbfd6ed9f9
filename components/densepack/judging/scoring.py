"""densepack's extractor and metric for TFMA. They work a batch at a time, not a row at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.metrics import metric_types

from densepack import examples
from densepack.judging import metrics
from densepack.layout import Label
from densepack.modeling.predictor import Predictor

TRIVIAL = "trivial"
TABLE = "table"

# For each model's name, its label and its sums.
Measured = dict[str, tuple[Label, metrics.Sums]]


class Measure(beam.DoFn):
    """Scores each model, and the trivial predictor, on a batch of raw rows."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders  # the candidate first

    def setup(self) -> None:
        self._models = {name: Predictor(folder) for name, folder in self._folders.items()}

    def process(self, extracts: tfma.Extracts) -> Iterator[tfma.Extracts]:
        rows = extracts[tfma.constants.ARROW_RECORD_BATCH_KEY]
        layout = next(iter(self._models.values())).layout
        label, values = layout.trained_label, examples.matrix(rows, layout.pack.names)
        if label.task == "classification":
            truth = examples.classes(rows, label.names[0])
        else:
            truth = examples.matrix(rows, label.names)
        outputs = {name: (m.layout.trained_label, m(values)) for name, m in self._models.items()}
        outputs[TRIVIAL] = label, metrics.trivial(label, len(values))
        measured = {
            name: (own, metrics.sums(own, truth, out)) for name, (own, out) in outputs.items()
        }
        yield {tfma.constants.SLICE_KEY_TYPES_KEY: [()], tfma.constants.PREDICTIONS_KEY: measured}


class _Unwrap(metric_types.Preprocessor):
    def process(self, extracts: tfma.Extracts) -> Iterator[Measured]:
        yield extracts[tfma.constants.PREDICTIONS_KEY]


class _Total(beam.CombineFn):
    def create_accumulator(self) -> Measured:
        return {}

    def add_input(self, total: Measured, more: Measured) -> Measured:
        for name, (label, sums) in more.items():
            total[name] = label, metrics.add(total[name][1] if name in total else {}, sums)
        return total

    def merge_accumulators(self, accumulators: Iterable[Measured]) -> Measured:
        return self.add_inputs({}, accumulators)

    def extract_output(self, total: Measured) -> dict[metric_types.MetricKey, Any]:
        found: dict[metric_types.MetricKey, Any] = {}
        for position, (model, (label, sums)) in enumerate(total.items()):
            values, table = metrics.finish(label, sums)
            found |= {_key(name, model): float(value) for name, value in values.items()}
            if position == 0:
                found[_key(TABLE, model)] = table
        return found


def _key(name: str, model: str) -> metric_types.MetricKey:
    return metric_types.MetricKey(name=name, model_name=model, example_weighted=None)


class TaskMetrics(metric_types.Metric):
    """All the metrics that suit the models' task."""

    def __init__(self, name: str = "task_metrics") -> None:
        super().__init__(_computations, name=name)


def _computations(name: str) -> metric_types.MetricComputations:
    return [metric_types.MetricComputation([_key(name, "")], [_Unwrap()], _Total())]
