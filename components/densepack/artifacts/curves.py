"""`curves.json`: the learning curves that the Trainer leaves for the report."""

from typing import ClassVar

from densepack.artifacts.record import Record


class Curves(Record):
    """Errors against one axis, and what the Trainer has to say of its choices."""

    file_name: ClassVar[str] = "curves.json"

    x_label: str
    y_label: str
    x: list[float]
    lines: dict[str, list[float]]
    log_x: bool = False
    candidates: dict[str, float] = {}  # Each forecaster's loss on the validation windows.
    notes: list[str] = []
