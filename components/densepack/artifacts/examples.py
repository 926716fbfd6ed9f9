"""The Examples artifact: Parquet with a list column for each feature, and NaN for a gap."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densepack._upstream import releases
from densepack.core import files, fingerprints

# Features of densepack's own. They are never served, and get no statistics.
PRIVATE = "densepack_"
ROW = f"{PRIVATE}row"  # A table row's place: the number of its range, and its number within that.
ROW_BITS = 36  # Of the second of those numbers.
TIME = f"{PRIVATE}time"  # A window's time, in milliseconds since 1970 on its series' clock.
SERIES = f"{PRIVATE}series"  # The number of an eval window's series.
OUTLIER = f"{PRIVATE}outlier"  # 1 if one is among its targets or a naive baseline's forecasts.
AGE = f"{PRIVATE}age"  # The periods from its series' first reading to a window's origin.
SERVED = f"{PRIVATE}served"  # An eval row's readings for the served model, if that takes others.
# A number that rises from the training rows to the eval rows, as the bits of a float64. It lets the
# Trainer choose its validation rows as the eval rows were chosen. A split by hash stores none.
SPLIT_KEY = f"{PRIVATE}split_key"
ROWS_IN_A_CALL = 2048


def whole_row(names: Sequence[str]) -> str:
    """Returns the name of the feature that holds these readings as one list.

    The name depends on the order of the readings, so a step that expects another order fails
    to find the feature, rather than mixing the readings up.
    """
    return f"{PRIVATE}readings_{fingerprints.digest(*names)[:8]}"


def folder(artifact: str, split: str) -> str:
    """Returns where TFX expects a split's files."""
    return files.join(artifact, f"Split-{split}")


@dataclass
class Rows:
    """Some rows of a table, or some windows of a series."""

    values: np.ndarray  # float32 [rows, readings], with NaN for a gap.
    # The other columns: numbers as `[rows]` or `[rows, n]`, and text as `[rows]` of objects.
    columns: dict[Any, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Rows":
        return Rows(self.values[chosen], {name: c[chosen] for name, c in self.columns.items()})

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Returns the rows of one or more parts, one part after the other."""
        columns = {n: np.concatenate([part.columns[n] for part in parts]) for n in parts[0].columns}
        return cls(np.concatenate([part.values for part in parts]), columns)

    @classmethod
    def gathered(cls, parts: Iterable["Rows"]) -> Iterator["Rows"]:
        """Joins small parts, since a call of a model costs the same for one row as for hundreds."""
        waiting, size = list[Rows](), 0
        for part in parts:
            waiting.append(part)
            if (size := size + len(part)) >= ROWS_IN_A_CALL:
                yield cls.joined(waiting)
                waiting, size = [], 0
        if waiting:
            yield cls.joined(waiting)

    def without(self, names: Collection[str]) -> "Rows":
        """Returns the rows without some of the other columns."""
        return Rows(self.values, {n: c for n, c in self.columns.items() if n not in names})

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Returns some of the other columns side by side, as float32 `[rows, n]`."""
        return np.column_stack([np.empty((len(self), 0), "f"), *(self.columns[n] for n in names)])


@dataclass(frozen=True)
class RowSample:
    """A uniform sample of at most `size` rows. Samples add up, in any order, to the same one."""

    size: int
    rows: Rows | None = None
    ranks: np.ndarray = field(default_factory=lambda: np.empty(0))  # The lowest ones are kept.

    @classmethod
    def of(cls, rows: Rows, size: int, seed: np.ndarray | None = None) -> "RowSample":
        """Samples one batch, by random numbers that depend on its readings or on `seed`."""
        content = (rows.values if seed is None else seed)[:64].tobytes()
        rng = np.random.default_rng([zlib.crc32(content), len(rows)])
        return cls(size) + cls(size, rows, rng.random(len(rows)))

    def __add__(self, other: "RowSample") -> "RowSample":
        parts = [part.rows for part in (self, other) if part.rows is not None]
        if not parts:
            return self
        rows, ranks = Rows.joined(parts), np.concatenate([self.ranks, other.ranks])
        if len(ranks) <= self.size:
            return RowSample(self.size, rows, ranks)
        chosen = np.sort(ranks.argpartition(self.size)[: self.size])
        return RowSample(self.size, rows[chosen], ranks[chosen])


def write(rows: Rows, path: str, names: Sequence[str], whole: bool) -> None:
    """Writes one file. With `whole`, the readings are one feature, and otherwise one each."""
    readings = {whole_row(names): rows.values} if whole else dict(zip(names, rows.values.T))  # noqa: B905
    table = pa.table({name: _lists(cells) for name, cells in (readings | rows.columns).items()})
    with files.replacing(path) as file:  # A runner may try a part twice at once.
        pq.write_table(
            table,
            file,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            **releases.PARQUET_OPTIONS,
        )


def as_array(cells: np.ndarray) -> pa.Array:
    """Returns some numbers or texts in the types that TFX reads."""
    return pa.array(cells, pa.large_binary() if cells.dtype == object else None)


def _lists(cells: np.ndarray) -> pa.Array:
    offsets = np.arange(len(cells) + 1) * cells[0:1].size
    return pa.LargeListArray.from_arrays(offsets, as_array(cells.ravel()))
