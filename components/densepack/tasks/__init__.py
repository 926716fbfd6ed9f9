"""One file for each task: its label, loss, outputs, metrics, naive baselines and plots."""

from typing import Any

from densepack.artifacts.layout import Layout
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.tasks import classification, forecast, interval, regression
from densepack.tasks.base import Task

TASKS: dict[str, type[Task]] = {
    "classification": classification.Classification,
    "regression": regression.Regression,
    "interval": interval.Interval,
    "forecast": forecast.Forecast,
}


def named(name: Any) -> type[Task]:
    """Returns the class that holds all that is particular to a task."""
    if fold(str(name)) not in TASKS:
        raise InputError(f"task {name!r} is unknown; use {', '.join(TASKS)}")
    return TASKS[fold(name)]


def of(layout: Layout) -> Task:
    """Returns the task of a trained model."""
    return named(layout.trained_label.task)(layout)
