"""`layout.json`: the column order, the fitted statistics and the meaning of the model's output."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from densepack import files
from densepack.moments import Moments
from densepack.recipe import Task
from densepack.spec import PackSpec

FILE_NAME = "layout.json"


class Column(BaseModel):
    """One column's statistics on the training rows; None where it was never observed."""

    name: str
    mean: float | None
    std: float | None
    min: float | None
    max: float | None
    observed: int
    missing: int


def columns_of(names: tuple[str, ...], moments: Moments) -> list[Column]:
    """Returns the moments in their stored form."""
    statistics = zip(moments.mean, moments.std, moments.low, moments.high, strict=True)
    return [
        Column(
            name=name,
            observed=count,
            missing=moments.rows - count,
            **dict(zip(("mean", "std", "min", "max"), row if count else [None] * 4, strict=True)),
        )
        for name, count, row in zip(names, moments.count.tolist(), statistics, strict=True)
    ]


def moments_of(columns: list[Column]) -> Moments:
    """Undoes `columns_of`."""
    table = [(c.observed, c.mean or 0, c.std or 0, c.min, c.max) for c in columns]
    count, mean, std, low, high = np.array(table, np.float64).T
    return Moments(columns[0].observed + columns[0].missing, count, mean, std**2 * count, low, high)


class Label(BaseModel):
    """What a model predicts, as the training rows showed it."""

    task: Task
    names: tuple[str, ...]
    classes: dict[str, int] = {}  # rows of each class, in the order of the model's outputs
    targets: list[Column] = []  # for the other tasks


class Layout(BaseModel):
    """Everything needed to repeat the packing."""

    format: Literal[1] = 1
    shape: tuple[int, ...]
    pack: PackSpec
    columns: list[Column]
    # Only where the packing uses them: lower quartile, median, upper quartile of each column,
    # or of each channel with `per: channel`.
    quartiles: list[tuple[float, float, float]] | None = None
    label: Label | None = None  # set in a trained model's copy

    @classmethod
    def read(cls, folder: str) -> "Layout":
        """Reads the layout of a root or of an exported model."""
        return cls.model_validate_json(files.read(files.join(folder, FILE_NAME)))

    def write(self, folder: str) -> None:
        """Replaces the layout in a folder."""
        files.write(files.join(folder, FILE_NAME), self.model_dump_json(indent=1))

    @property
    def trained_label(self) -> Label:
        """The label of a trained model's layout."""
        assert self.label is not None, "this layout is not a trained model's"
        return self.label

    def mismatch(self, other: "Layout") -> str | None:
        """Says why another model's layout does not take the same columns for the same job."""
        old, new = other.pack.names, self.pack.names
        if len(old) != len(new):
            return f"it takes {len(old)} columns, and there are now {len(new)}"
        for slot, (was, now) in enumerate(zip(old, new, strict=True)):
            if was != now:
                return f"its slot {slot} holds column {was!r}, which is now {now!r}"
        if other.label and self.label:
            jobs = [f"{label.task} of {list(label.names)}" for label in (other.label, self.label)]
            if jobs[0] != jobs[1]:
                return f"its task is {jobs[0]}, which is now {jobs[1]}"
        return None
