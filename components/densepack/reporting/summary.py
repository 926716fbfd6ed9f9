"""`summary.json`: what a run did, and why."""

from typing import Literal

from pydantic import BaseModel

from densepack import files
from densepack.judging.scores import Metrics

FILE_NAME = "summary.json"
REPORT = "report.html"


class Step(BaseModel):
    """One step of a run."""

    seconds: float
    cached: bool
    artifact: str  # where its main output is


class Summary(BaseModel):
    """The outcome of a run."""

    format: Literal[1] = 1
    verdict: Literal["pushed", "unchanged", "refused", "stopped", "fitted"]
    reason: str
    pushed: bool = False
    served: str | None = None  # the folder of the model that is served now
    metrics: Metrics = {}
    trivial_metrics: Metrics = {}
    baseline_metrics: Metrics = {}
    rows: dict[str, int]
    unlabelled_rows: int
    warnings: list[str]
    drift: list[str]
    steps: dict[str, Step]

    @classmethod
    def read(cls, folder: str) -> "Summary":
        """Reads a root's summary."""
        return cls.model_validate_json(files.read(files.join(folder, FILE_NAME)))

    def write(self, folder: str) -> None:
        """Replaces a root's summary."""
        files.write(files.join(folder, FILE_NAME), self.model_dump_json(indent=1))

    @property
    def headline(self) -> str:
        """The verdict and its reason, in a sentence."""
        return f"{self.verdict.capitalize()}: {self.reason}."

    @property
    def metric_table(self) -> list[list[str]]:
        """The metrics beside the rivals', as text. The first row is the header."""
        models = {
            "this model": self.metrics,
            "served before": self.baseline_metrics,
            "trivial guess": self.trivial_metrics,
        }
        shown = {title: metrics for title, metrics in models.items() if metrics}
        rows = [[name, *(_figure(m[name]) for m in shown.values())] for name in self.metrics]
        return [["metric", *shown], *rows]


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"
