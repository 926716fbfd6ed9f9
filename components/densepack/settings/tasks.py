"""The list of tasks. They are loaded on demand, because they import these settings."""

from typing import TYPE_CHECKING, Any

from densepack.core import imports
from densepack.core.errors import InputError
from densepack.core.names import fold

if TYPE_CHECKING:
    from densepack.tasks.base import Task

TASKS = {
    "classification": "densepack.tasks.classification:Classification",
    "regression": "densepack.tasks.regression:Regression",
    "interval": "densepack.tasks.interval:Interval",
    "forecast": "densepack.tasks.forecast:Forecast",
}


def task_named(name: Any) -> "type[Task]":
    """Returns the class that holds all that is particular to a task."""
    if fold(str(name)) not in TASKS:
        raise InputError(f"task {name!r} is unknown; use {', '.join(TASKS)}")
    return imports.load(TASKS[fold(name)])
