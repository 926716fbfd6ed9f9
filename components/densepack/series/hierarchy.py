"""Totals: which series add up to which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from densepack.core import series_names
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.core.series_names import ALL, Key
from densepack.settings.series import Series

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True)
class Hierarchy:
    """The parts are the series of the files. The totals are numbered after them."""

    parts: Sequence[Key]
    totals: Sequence[Key]
    members: np.ndarray  # [2, n]: a total's position, above that of one of its parts.
    absence_is_zero: bool
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, series: Series, parts: Sequence[Key], trained: Sequence[Key] = ()) -> "Hierarchy":
        """A total is left out if it lacks a part that a model was `trained` on."""
        if summed := [series_names.joined(key) for key in parts if ALL in key]:
            raise InputError(
                f"the data holds the totals {describe(summed)}, which would be counted twice; "
                "remove their lines, since data.series.totals adds them"
            )
        given = {series.identity(key) for key in parts}
        lacking = [key for key in trained if series.identity(key) not in given]
        absence_is_zero = series.absent is not None
        totals = list[Key]()
        members = list[tuple[int, int]]()
        for level in series.levels:
            incomplete = {} if absence_is_zero else _grouped(lacking, level)
            for name, places in sorted(_grouped(parts, level).items()):
                if name not in incomplete:
                    members += ((len(totals), place) for place in places)
                    totals.append(_summed_over(parts[places[0]], level))
        warnings = [_on_lacking(lacking, absence_is_zero)] if lacking else []
        return cls(
            parts, totals, np.array(members, int).reshape(-1, 2).T, absence_is_zero, warnings
        )

    @cached_property
    def sums(self) -> "csr_matrix":
        """The summing matrix, `[totals, parts]`."""
        from scipy.sparse import csr_matrix  # Only data with totals waits for SciPy.

        shape = len(self.totals), len(self.parts)
        return csr_matrix((np.ones(self.members.shape[1]), tuple(self.members)), shape)

    def added(self, values: np.ndarray) -> np.ndarray:
        """Turns `[parts, ...]` into `[totals, ...]`. A gap in a part is one in its totals."""
        found = self.sums @ values.reshape(len(values), -1)
        return found.reshape(len(found), *values.shape[1:])

    def least(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Takes a number for each part, and returns the least in each total."""
        return np.minimum.reduceat(np.asarray(numbers)[self.sums.indices], self.sums.indptr[:-1])

    def most(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Takes a number for each part, and returns the greatest in each total."""
        return -self.least(-np.asarray(numbers))


def _summed_over(key: Key, level: Sequence[bool]) -> Key:
    return tuple(cell if is_kept else ALL for cell, is_kept in zip(key, level, strict=True))


def _grouped(keys: Sequence[Key], level: Sequence[bool]) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = {}
    for place, key in enumerate(keys):
        name = series_names.compared_parts(_summed_over(key, level))
        groups.setdefault(name, []).append(place)
    return groups


def _on_lacking(keys: Sequence[Key], absence_is_zero: bool) -> str:
    effect = "count them as 0" if absence_is_zero else "are left out"
    names = describe([series_names.joined(key) for key in keys])
    return f"the data lacks {len(keys):,} of training's series, so their totals {effect}: {names}"
