"""Some columns of all the lines, as codes that tell only which cells are equal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from densepack.core import spelling
from densepack.reading.cells import map_distinct
from densepack_pipelines.proposing.columns import Column, Preview

_MOST_LINES = 500_000
_MIXER = np.uint64(1_000_003)


@dataclass(frozen=True)
class LineCodes:
    """Of long data, it holds all the lines of some of the times, in the order of the files."""

    times: np.ndarray
    codes: dict[Column, np.ndarray]

    @classmethod
    def of(cls, preview: Preview, time: Sequence[Column], columns: Sequence[Column]) -> "LineCodes":
        """Reads all the data. With no columns of a `time`, all lines have the same one."""
        names = [column.name for column in (*time, *columns)]
        kept = np.empty((1 + len(columns), 0), np.uint64)
        every = np.uint64(1)
        for texts in preview.whole(names):
            cells = (map_distinct(texts[name], spelling.category_name) for name in names)
            codes = [pd.util.hash_array(own) for own in cells]
            times = _mixed(codes[: len(time)], len(codes[0]))
            kept = np.hstack([kept, np.vstack([times, *codes[len(time) :]])[:, times % every == 0]])
            while kept.shape[1] > _MOST_LINES and 0 < (kept[0] % (every + every) == 0).mean() < 1:
                every += every
                kept = kept[:, kept[0] % every == 0]
        return cls(kept[0], dict(zip(columns, kept[1:], strict=True)))

    def __len__(self) -> int:
        return len(self.times)

    def series(self, key: Iterable[Column]) -> int:
        """Returns how many series a key would make."""
        return len(pd.unique(_mixed([self.codes[column] for column in key], len(self))))

    def share_apart(self, key: Iterable[Column]) -> float:
        """Returns the share of the lines that would be the first of their series and time."""
        codes = [self.times, *(self.codes[column] for column in key)]
        return len(pd.unique(_mixed(codes, len(self)))) / len(self)

    def blocks(self, column: Column) -> np.ndarray:
        """Returns the length of each run of lines in which a column holds one value."""
        changes = np.flatnonzero(self.codes[column][1:] != self.codes[column][:-1]) + 1
        return np.diff(changes, prepend=0, append=len(self))

    @property
    def most_at_a_time(self) -> int:
        """The most lines that share a time."""
        return int(np.unique(self.times, return_counts=True)[1].max())


def _mixed(codes: Sequence[np.ndarray], count: int) -> np.ndarray:
    found = np.zeros(count, np.uint64)
    for own in codes:
        found = found * _MIXER + own
    return found
