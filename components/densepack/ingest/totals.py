"""Finds a spreadsheet's row of totals: the sum of the file's other rows, or of those above it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_COLUMNS, _FEWEST_ROWS = 8, 10
_ROUNDING = 0.005  # A total may be that of readings with more digits than the file shows.


class _Suspect(NamedTuple):
    row: int  # Its id.
    values: np.ndarray
    above: np.ndarray  # The sums of its batch's earlier rows, and how many of those add anything.


class _Part(NamedTuple):
    first_row: int
    sums: np.ndarray  # In the same form.
    suspects: list[_Suspect]


@dataclass(frozen=True)
class Totals:
    """The sums of the first columns of each file, batch by batch. These add up."""

    files: dict[tuple[str, int], list[_Part]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, path: str, first: int, starts: Sequence[int], values: np.ndarray, labelled: np.ndarray
    ) -> "Totals":
        """Sums a batch, given the id of its first row and the rows at which further files start."""
        files = {}
        for start, end in itertools.pairwise([0, *starts, len(values)]):
            if end - start > (_FEWEST_ROWS if starts else 0):
                some = np.nan_to_num(values[start:end, :_COLUMNS]).astype(float)
                counted = np.column_stack([some, some.any(axis=1)])
                places = {0, int(np.abs(some).sum(axis=1).argmax()), len(some) - 1}
                suspects = [
                    _Suspect(first + start + n, some[n], counted[:n].sum(axis=0))
                    for n in places
                    if labelled[start + n]  # Any other is left out anyway.
                ]
                files[path, start] = [_Part(first + start, counted.sum(axis=0), suspects)]
        return cls(files)

    def __add__(self, other: "Totals") -> "Totals":
        joined = {file: self.files.get(file, []) + parts for file, parts in other.files.items()}
        return Totals(self.files | joined)

    def rows(self) -> list[int]:
        """Returns the ids of the rows of totals."""
        return sorted(row for parts in self.files.values() for row in _rows_of_totals(parts))


def _rows_of_totals(parts: list[_Part]) -> Iterator[int]:
    whole = np.sum([part.sums for part in parts], axis=0)
    earlier = np.zeros_like(whole)
    for part in sorted(parts, key=lambda part: part.first_row):
        for row, values, above in part.suspects:
            if _is_total(values, whole - np.append(values, 1)) or _is_total(
                values, earlier + above
            ):
                yield row
        earlier += part.sums


def _is_total(values: np.ndarray, others: np.ndarray) -> bool:
    *sums, rows = others
    rounded = 0.5 if (values % 1 == 0).all() else 0
    is_near = np.allclose(values, sums, rtol=_ROUNDING, atol=rounded)
    return is_near and rows >= _FEWEST_ROWS and np.count_nonzero(values) > 1
