"""Finds a spreadsheet's footer: a last row that is the sum of all the other rows of its file."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_COLUMNS, _FEWEST_ROWS = 8, 10


class _Part(NamedTuple):
    last_row: int  # Its id.
    last: np.ndarray  # Zeros if that row has no label, since it is then left out anyway.
    total: np.ndarray
    rows: int  # Those that add anything.


@dataclass(frozen=True)
class Totals:
    """The sums of the first columns of each file. These add up."""

    parts: dict[tuple[str, int], _Part] = field(default_factory=dict)

    @classmethod
    def of(
        cls, path: str, first: int, starts: Sequence[int], values: np.ndarray, labelled: np.ndarray
    ) -> "Totals":
        """Sums a batch, given the id of its first row and the rows at which further files start."""
        parts = {}
        for start, end in itertools.pairwise([0, *starts, len(values)]):
            if end - start > (_FEWEST_ROWS if starts else 0):
                some = np.nan_to_num(values[start:end, :_COLUMNS])
                last, rows = some[-1] * labelled[end - 1], np.count_nonzero(some.any(axis=1))
                parts[path, start] = _Part(first + end - 1, last, some.sum(0, float), rows)
        return cls(parts)

    def __add__(self, other: "Totals") -> "Totals":
        parts = self.parts | other.parts
        for file in self.parts.keys() & other.parts.keys():
            one, two = self.parts[file], other.parts[file]
            later = one if one.last_row > two.last_row else two
            parts[file] = later._replace(total=one.total + two.total, rows=one.rows + two.rows)
        return Totals(parts)

    def rows(self) -> list[int]:
        """Returns the ids of the rows of totals."""
        return sorted(
            row
            for row, last, total, rows in self.parts.values()
            if rows > _FEWEST_ROWS
            and np.count_nonzero(last) > 1
            and np.allclose(last, total - last, rtol=1e-4, atol=0)
        )
