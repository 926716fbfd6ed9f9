"""What the filling of series and the filling of a table have in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from densepack.artifacts.summary import figure
from densepack.tasks.base import Columns

MOST_VARIABLES = 512  # So many series, or columns, are compared with each other.


@dataclass(frozen=True)
class Tally:
    """What was filled in some parts. Tallies add up."""

    # By value: the gaps that were filled, and then the three sums of `Filled.trial`.
    sums: dict[str, np.ndarray] = field(default_factory=dict)

    def __add__(self, other: "Tally") -> "Tally":
        added = {name: own + self.sums.get(name, 0) for name, own in other.sums.items()}
        return Tally(self.sums | added)

    @property
    def filled(self) -> int:
        """How many gaps were filled."""
        return int(sum(own[0] for own in self.sums.values()))

    @property
    def errors(self) -> dict[str, dict[str, float]]:
        """The mean absolute errors on hidden readings, of each value that has some."""
        return {
            name: {"fill": own / count, "linear interpolation": linear / count}
            for name, (_, count, own, linear) in self.sums.items()
            if count
        }

    @property
    def table(self) -> list[list[str]]:
        """The errors as text, under a header."""
        rows = [[name, *map(figure, own.values())] for name, own in self.errors.items()]
        return [["mean absolute error", "fill", "linear interpolation"], *rows]


class Filler(ABC):
    """Fills one part of the data at a time. It can be sent to a worker."""

    @abstractmethod
    def __call__(self, part: Any) -> Generator[Columns, None, Tally]:
        """Yields a part's lines."""


@dataclass(frozen=True)
class Prepared:
    """Data that has been read once, and is ready to be filled."""

    filler: Filler
    parts: Sequence[Any]  # In the order of the output.
    warnings: list[str]
    notes: list[str]
