"""`monitor.json`: how the served model does on data that it has not learned."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from pydantic import Field

from densepack.artifacts.record import Record
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import metric_table

PAGE = "monitor.html"


class Monitoring(Record):
    """The verdict, and the figures behind it."""

    file_name: ClassVar[str] = "monitor.json"

    format: Literal[1] = 1
    degraded: bool = False
    # What is to be mended, if it has degraded. Training again helps only if that is the model.
    cause: Literal["model", "sensors"] | None = None
    reason: str = ""
    name: str
    version: int
    date: str  # In ISO form.
    scored: str = "rows"  # What was scored, in words.
    rows: int = 0
    metrics: Metrics = {}
    expected: Metrics = {}  # The version's own, on its eval rows.
    trivial_metrics: Metrics = {}  # Those of the best naive baseline, on the same rows.
    period: str = "day"  # What `by_day` goes by. Where readings are rarer, it is their own step.
    by_day: dict[str, Metrics] = {}  # Each of these also has `rows`.
    by_series: dict[str, Metrics] = {}
    broken: list[str] = []  # What is wrong with single series, which retraining would not mend.
    warnings: list[str] = []
    # For the page alone: functions that draw the worst series' forecasts, by their names.
    pictures: dict[str, Callable[[Any], object]] = Field(default={}, exclude=True)

    @property
    def asks_for_training(self) -> bool:
        """Whether the model has degraded, and not its sensors."""
        return self.cause == "model"

    @property
    def headline(self) -> str:
        """The verdict and its reason, in a sentence."""
        return f"{'Degraded' if self.degraded else 'Not degraded'}: {self.reason}."

    @property
    def metric_table(self) -> list[list[str]]:
        """The metrics beside the eval rows' and the naive baseline's, as text."""
        rivals = {"on the eval rows": self.expected, "naive baseline": self.trivial_metrics}
        return metric_table({"now": self.metrics} | rivals)
