"""What the Evaluator leaves for the report, beside TFMA's own files."""

from pydantic import BaseModel

FILE_NAME = "scores.json"

Metrics = dict[str, float | None]  # None where the eval rows leave a metric undefined


class Scores(BaseModel):
    """The candidate's metrics beside its rivals', and what the gate made of them."""

    metrics: Metrics
    trivial: Metrics
    baseline: Metrics  # empty if no served model can be compared
    table: list[list[float]]  # see `metrics.finish`
    limited: bool
    failures: list[str]
    notes: list[str] = []
