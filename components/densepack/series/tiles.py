"""Brings each series' readings together, in memory that does not grow with the data.

The series and the time axis are cut into tiles. One pass sorts each batch of readings by tile and
spills it to a file. A second pass loads one tile at a time, with the edges of its neighbours.
Readings that are in memory already, as a DataFrame's are, stay there.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.core import files
from densepack.core.errors import InputError
from densepack.reading.context import Context
from densepack.reading.dataset import DataRange
from densepack.series.axis import AVERAGED
from densepack.series.readings import Key, SeriesReader
from densepack.series.survey import Extent, identity

TILE_CELLS = 1 << 19

# A record batch, or else a spill file and the number of a record batch in it.
_Span: TypeAlias = pa.RecordBatch | tuple[str, int]
# A batch has these columns, and after them those that lie beside the readings.
_FIELDS = ("series", "period", "row", "change", "values")


@dataclass(frozen=True)
class Tiling:
    """A tile is a group of series over `length` periods."""

    numbers: dict[Key, int]  # Each series' position, by its identity.
    groups: np.ndarray  # Each series' group.
    length: int
    reach: tuple[int, int]  # How many periods before and after its own a tile needs.

    @classmethod
    def of(
        cls, extents: Sequence[Extent], channels: int, reach: tuple[int, int], unit: int
    ) -> "Tiling":
        """Returns a tiling whose length is a multiple of `unit`."""
        length = -(-max(TILE_CELLS // channels, 2 * sum(reach)) // unit) * unit
        sizes = [min(length, extent.last_line - extent.first_line + 1) for extent in extents]
        groups = np.cumsum(sizes) * channels // TILE_CELLS
        return cls({identity(e.key): n for n, e in enumerate(extents)}, groups, length, reach)


@dataclass
class Spills:
    """Where the readings of each tile were spilled. These add up."""

    spans: dict[tuple[int, int], list[_Span]] = field(default_factory=dict)

    def __add__(self, other: "Spills") -> "Spills":
        more = {tile: self.spans.get(tile, []) + spans for tile, spans in other.spans.items()}
        return Spills(self.spans | more)

    def tiles(self, tiling: Tiling) -> list["Tile"]:
        """Returns the tiles that have readings, or whose windows reach some."""
        places = sorted({(group, block + n) for group, block in self.spans for n in (0, 1)})
        return [
            Tile(
                number,
                range(block * tiling.length, (block + 1) * tiling.length),
                tiling.reach,
                [span for n in (-1, 0, 1) for span in self.spans.get((group, block + n), [])],
            )
            for number, (group, block) in enumerate(places)
        ]


def spill(
    reader: SeriesReader, context: Context, tiling: Tiling, folder: str | None, part: DataRange
) -> Spills:
    """Sorts a range's readings by tile. Given a folder, it writes them to files there."""
    spills = Spills()
    for readings in reader.read(part):
        numbers = np.array([tiling.numbers[identity(key)] for key in readings.keys], np.int32)
        series, periods = numbers[readings.series], reader.axis.frequency.periods(readings.times)
        groups, blocks = tiling.groups[series], periods // tiling.length
        order = np.lexsort((blocks, groups))
        values = pa.FixedSizeListArray.from_arrays(
            readings.values.ravel(), readings.values.shape[1]
        )
        own = (
            series,
            periods,
            readings.first_row + readings.lines,
            np.int32(readings.changes),
            values,
        )
        beside = context.columns(readings.batch, reader.data.missing_in_features)
        arrays = [*own, *(pa.array(cells).take(readings.lines) for cells in beside.values())]
        table = pa.record_batch(arrays, [*_FIELDS, *beside]).take(order)
        cuts = [0, *np.flatnonzero(np.diff(groups[order]) | np.diff(blocks[order])) + 1, len(order)]
        spans = [table[start:end] for start, end in itertools.pairwise(cuts)]
        if folder:
            spans = _written(spans, files.join(folder, f"{readings.first_row}.arrow"))
        for first, span in zip(order[cuts[:-1]], spans, strict=True):
            spills.spans.setdefault((int(groups[first]), int(blocks[first])), []).append(span)
    return spills


def _written(batches: list[pa.RecordBatch], path: str) -> list[_Span]:
    with files.writer(path) as file, pa.ipc.new_file(file, batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return [(path, number) for number in range(len(batches))]


def _loaded(span: _Span) -> pa.RecordBatch:
    if not isinstance(span, tuple):
        return span
    with files.reader(span[0]) as file:
        return pa.ipc.open_file(file).get_batch(span[1])


class Conflict(InputError):
    """Two rows give one series different values at one time. The arguments are the rows' ids."""


@dataclass
class Stretch:
    """A part of one series on its grid."""

    series: int
    start: int  # The first period.
    values: np.ndarray  # float32 [periods, channels], with NaN for a gap.
    has_line: np.ndarray  # [periods]
    beside: dict[str, np.ndarray]  # The other columns, with NaN or empty text where they are blank.
    repeats: int  # How many readings were given again with the same value.

    def take(self, periods: np.ndarray) -> np.ndarray:
        """Returns the values at periods of any shape, with NaN outside the stretch."""
        at = periods - self.start
        inside = (at >= 0) & (at < len(self.values))
        found = self.values.take(at, axis=0, mode="clip")
        found[~inside] = np.nan
        return found


@dataclass(frozen=True)
class Tile:
    """All that a worker needs to load one tile."""

    number: int
    periods: range
    reach: tuple[int, int]
    spans: list[_Span]

    def stretches(self, step: int) -> Iterator[Stretch]:
        """Yields each series that has lines within the tile's reach."""
        low, high = self.periods.start - self.reach[0], self.periods.stop + self.reach[1]
        parts = []
        for batch in map(_loaded, self.spans):
            periods = batch.column(_FIELDS.index("period")).to_numpy()
            parts.append(batch.filter((periods >= low) & (periods < high)))
        table, own = pa.Table.from_batches(parts), len(_FIELDS)
        if not len(table):
            return
        arrays = [cells.to_numpy() for cells in table.columns[: own - 1]]
        arrays.append(pc.list_flatten(table.column(own - 1)).to_numpy().reshape(len(table), -1))
        arrays += [cells.to_numpy() for cells in table.columns[own:]]
        order = np.lexsort((arrays[2], arrays[0]))
        for chosen in np.split(order, np.flatnonzero(np.diff(arrays[0][order])) + 1):
            taken = [cells[chosen] for cells in arrays]
            beside = dict(zip(table.column_names[own:], taken[own:], strict=True))
            yield _on_grid(dict(zip(_FIELDS, taken, strict=False)), beside, step, self.periods)


def _on_grid(
    columns: dict[str, np.ndarray], beside: dict[str, np.ndarray], step: int, own: range
) -> Stretch:
    periods, rows, changes = _told_apart(columns, step), columns["row"], columns["change"]
    start = int(periods.min())
    at, size = periods - start, int(periods.max()) - start + 1
    values, repeats = np.full((size, columns["values"].shape[1]), np.nan, np.float32), 0
    for grid, cells in zip(values.T, columns["values"].T, strict=True):
        seen = ~np.isnan(cells)
        grid[at[seen]] = cells[seen]
        averaged = seen & (changes == AVERAGED)
        if (clash := seen & ~averaged & (grid[at] != cells)).any():
            entry = clash.argmax()
            other = seen & (at == at[entry]) & (cells != cells[entry])
            raise Conflict(*sorted([int(rows[entry]), int(rows[other][0])]), int(periods[entry]))
        counts = np.bincount(at[seen & ~averaged], minlength=size)
        repeats += (counts - 1)[max(0, own.start - start) : max(0, own.stop - start)].clip(0).sum()
        shared, where, times = np.unique(at[averaged], return_inverse=True, return_counts=True)
        grid[shared] = np.bincount(where, cells[averaged]) / times

    others = {}
    for name, cells in beside.items():
        others[name] = np.full(size, blank_like(cells), cells.dtype)
        others[name][at[~is_blank(cells)]] = cells[~is_blank(cells)]
    has_line = np.bincount(at, minlength=size) > 0
    return Stretch(int(columns["series"][0]), start, values, has_line, others, int(repeats))


def blank_like(cells: np.ndarray) -> str | np.float32:
    """Returns what stands for an absent one of some numbers or texts."""
    return "" if cells.dtype == object else np.float32("nan")


def is_blank(cells: np.ndarray) -> np.ndarray:
    """Returns which of some numbers or texts are absent."""
    return cells == "" if cells.dtype == object else np.isnan(cells)


def _told_apart(columns: dict[str, np.ndarray], step: int) -> np.ndarray:
    """Returns the periods. Of two lines at a time that the clock shows twice, one is the later."""
    periods, twice = columns["period"].copy(), np.flatnonzero(columns["change"] > 0)
    if twice.size:
        newest_first = np.sign(np.diff(periods)).sum() < 0
        twice = twice[::-1] if newest_first else twice
        later = np.delete(twice, np.unique(periods[twice], return_index=True)[1])
        periods[later] += columns["change"][later] // step
    return periods
