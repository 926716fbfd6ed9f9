"""`summary.json`: what a run did, and why."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from densepack.artifacts.record import Record
from densepack.artifacts.scores import Metrics, Slices

REPORT = "report.html"

Outcome = Literal["pushed", "unchanged", "withheld", "refused", "stopped", "fitted"]


class Step(BaseModel):
    """One step of a run."""

    seconds: float
    cached: bool
    artifact: str  # The folder of its main output.


class Summary(Record):
    """The outcome of a run."""

    file_name: ClassVar[str] = "summary.json"

    format: Literal[1] = 1
    verdict: Outcome
    reason: str
    pushed: bool = False
    refitted: bool = False  # Whether what was pushed is a refit, and not the judged model itself.
    checked: bool = False  # Whether any limit of a gate applied.
    date: str | None = None  # When the run ended, in ISO form.
    served: str | None = None  # The folder of the model that is served now.
    metrics: Metrics = {}
    trivial_metrics: Metrics = {}  # Those of the best naive baseline.
    guess_metrics: dict[str, Metrics] = {}
    baseline_metrics: Metrics = {}
    skill_interval: tuple[float, float] | None = None  # At 95%.
    error_by_step: dict[str, list[float | None]] = {}
    slices: Slices = {}
    importance: dict[str, float] = {}
    candidates: dict[str, float | None] = {}  # Each forecaster's loss on the validation windows.
    tuned: dict[str, Any] = {}
    rows: dict[str, int]
    unlabelled_rows: int
    warnings: list[str]
    notes: list[str] = []
    drift: list[str]
    steps: dict[str, Step]

    @property
    def headline(self) -> str:
        """The verdict and its reason, in a sentence."""
        return f"{self.verdict.capitalize()}: {self.reason}."

    @property
    def version(self) -> str | None:
        """The number of the served version."""
        return self.served and self.served.rpartition("/")[2]

    @property
    def failed(self) -> bool:
        """Whether a gate or a data check ended the run."""
        return self.verdict in ("refused", "stopped")

    @property
    def certainty(self) -> str | None:
        """The skill's interval, in a sentence."""
        if not self.skill_interval:
            return None
        return "With 95% confidence, the skill lies from {:.3f} to {:.3f}.".format(
            *self.skill_interval
        )

    @property
    def metric_table(self) -> list[list[str]]:
        """The metrics beside the rivals', as text. The first row is the header."""
        models = {"this model": self.metrics, "served before": self.baseline_metrics}
        return metric_table(
            models | (self.guess_metrics or {"trivial guess": self.trivial_metrics})
        )


def metric_table(models: dict[str, Metrics]) -> list[list[str]]:
    """Returns a header, and a row for each of the first model's metrics."""
    shown = {title: metrics for title, metrics in models.items() if metrics}
    rows = [
        [name, *(figure(m[name]) if name in m else "" for m in shown.values())]
        for name in next(iter(models.values()))
    ]
    return [["metric", *shown], *rows]


def figure(value: float | None) -> str:
    """Returns a metric as it is shown to the user."""
    return "undefined" if value is None else f"{value:.4g}"
