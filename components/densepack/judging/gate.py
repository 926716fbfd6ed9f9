"""The model gate: the config's limits as TFMA thresholds, and TFMA's results in plain words."""

import math

import numpy as np
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig, MetricDirection, SlicingSpec
from tensorflow_model_analysis.proto.validation_result_pb2 import ValidationFailure

from densepack.judging import scoring
from densepack.judging.scores import Scores
from densepack.recipe import LOWER_IS_BETTER, Recipe

_CANDIDATE, _BASELINE = "candidate", "baseline"
_SLACK = 1e-9  # so that 0.9 - 0.1 does not count as worse than 0.8


def eval_config(recipe: Recipe) -> EvalConfig:
    """Returns TFMA's config. It drops the baseline and `worse_by` itself when nothing is served."""
    config = EvalConfig(slicing_specs=[SlicingSpec()])
    config.options.include_default_metrics.value = False
    for name in _CANDIDATE, _BASELINE:
        config.model_specs.add(
            name=name, model_type=tfma.constants.TF_GENERIC, is_baseline=name == _BASELINE
        )
    spec = config.metrics_specs.add()
    spec.metrics.add(class_name=scoring.TaskMetrics.__name__, module=scoring.__name__)
    for name, limit in recipe.gate.items():
        if limit.min is not None:
            spec.thresholds[name].value_threshold.lower_bound.value = limit.min
        if limit.max is not None:
            spec.thresholds[name].value_threshold.upper_bound.value = limit.max
        if limit.worse_by is not None:
            change, lower = spec.thresholds[name].change_threshold, name in LOWER_IS_BETTER
            change.direction = (
                MetricDirection.LOWER_IS_BETTER if lower else MetricDirection.HIGHER_IS_BETTER
            )
            change.absolute.value = (limit.worse_by + _SLACK) * (1 if lower else -1)
    return config


def read_scores(evaluation: str, limited: bool) -> Scores:
    """Reads TFMA's output. `limited` says whether any threshold applied."""
    by_model: dict[str, dict[str, float | None]] = {}
    table: list[list[float]] = []
    for entry in next(iter(tfma.load_metrics(evaluation))).metric_keys_and_values:
        if entry.key.name == scoring.TABLE:
            array = entry.value.array_value
            table = np.reshape(array.float64_values, array.shape).tolist()
        elif not entry.key.is_diff:
            value = entry.value.double_value.value
            values = by_model.setdefault(entry.key.model_name or _CANDIDATE, {})
            values[entry.key.name] = value if math.isfinite(value) else None
    failed = tfma.load_validation_result(evaluation).metric_validations_per_slice if limited else []
    return Scores(
        metrics=by_model[_CANDIDATE],
        trivial=by_model[scoring.TRIVIAL],
        baseline=by_model.get(_BASELINE, {}),
        table=table,
        limited=limited,
        failures=[_explain(failure) for piece in failed for failure in piece.failures],
    )


def _explain(failure: ValidationFailure) -> str:
    name, value = failure.metric_key.name, failure.metric_value.double_value.value
    if failure.message or math.isnan(value):
        return f"{name} is undefined on these eval rows"
    if failure.metric_key.is_diff:
        limit = abs(failure.metric_threshold.change_threshold.absolute.value) - _SLACK
        return f"{name} is {abs(value):.4g} worse than the served model's; the limit is {limit:.4g}"
    bounds = failure.metric_threshold.value_threshold
    if bounds.HasField("lower_bound") and value < bounds.lower_bound.value:
        return f"{name} is {value:.4g}, below the minimum of {bounds.lower_bound.value:g}"
    return f"{name} is {value:.4g}, above the maximum of {bounds.upper_bound.value:g}"
