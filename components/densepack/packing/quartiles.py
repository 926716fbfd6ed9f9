"""Mergeable quartiles: exact while the values are few, and sketched after that."""

import numpy as np
import pyarrow as pa
from tfx_bsl import sketches

_EXACT_CELLS = 1 << 22
_RANK_ERROR = 1e-3


class Quartiles:
    """The quartiles of each of so many equal groups of neighbouring columns."""

    def __init__(self, groups: int) -> None:
        self._groups = groups
        self._held: list[np.ndarray] = []
        self._cells = 0
        self._sketches: dict[int, sketches.QuantilesSketch] = {}

    def add(self, values: np.ndarray) -> None:
        """Takes in `[rows, columns]` values, with NaN for a gap."""
        self._held.append(values)
        self._cells += values.size
        if self._cells > _EXACT_CELLS:
            self._spill()

    def merge(self, other: "Quartiles") -> None:
        """Takes in all that another instance has seen."""
        for group, sketch in other._sketches.items():
            self._sketch(group).Merge(sketch)
        for values in other._held:
            self.add(values)

    def result(self) -> list[tuple[float, float, float]]:
        """Returns each group's lower quartile, median and upper quartile; zeros if it is empty."""
        if self._sketches:
            self._spill()
            found = {g: s.GetQuantiles(4).to_pylist()[0][1:4] for g, s in self._sketches.items()}
        else:
            found = {g: np.quantile(v, [0.25, 0.5, 0.75]) for g, v in self._observed().items()}
        return [tuple(found.get(group, (0, 0, 0))) for group in range(self._groups)]

    def _observed(self) -> dict[int, np.ndarray]:
        groups = np.split(np.concatenate(self._held), self._groups, axis=1) if self._held else []
        observed = (values[~np.isnan(values)].astype(np.float64) for values in groups)
        return {group: values for group, values in enumerate(observed) if values.size}

    def _spill(self) -> None:
        for group, values in self._observed().items():
            self._sketch(group).AddValues(pa.array(values))
        self._held, self._cells = [], 0

    def _sketch(self, group: int) -> sketches.QuantilesSketch:
        if group not in self._sketches:
            self._sketches[group] = sketches.QuantilesSketch(_RANK_ERROR, 1 << 32, 1)
        return self._sketches[group]
