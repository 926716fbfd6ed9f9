"""Brings each series' readings together, in memory that does not grow with the data.

The series and the time axis are cut into tiles. One pass sorts each batch of readings by tile and
spills it to a file. A second pass loads one tile at a time, with the edges of its neighbours.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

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

_Span = tuple[str, int]  # A spill file, and the number of a record batch in it.


@dataclass(frozen=True)
class Tiling:
    """A tile is a group of series over `length` slots."""

    numbers: dict[Key, int]  # Each series' position, by its identity.
    groups: np.ndarray  # Each series' group.
    length: int
    reach: tuple[int, int]  # How many slots before and after its own a tile needs.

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
    reader: SeriesReader, context: Context, tiling: Tiling, folder: str, part: DataRange
) -> Spills:
    """Writes a range's readings to files, by tile."""
    spills = Spills()
    for readings in reader.read(part):
        numbers = np.array([tiling.numbers[identity(key)] for key in readings.keys], np.int32)
        series, slots = numbers[readings.series], reader.axis.slots(readings.times)
        groups, blocks = tiling.groups[series], slots // tiling.length
        order = np.lexsort((blocks, groups))
        columns = {
            "series": series,
            "slot": slots,
            "row": readings.first_row + readings.lines,
            "change": readings.changes.astype(np.int32),
            **{f"value {n}": values for n, values in enumerate(readings.values.T)},
        }
        for name, cells in context.columns(readings.batch).items():
            columns[f"extra {name}"] = pa.array(cells).take(readings.lines)
        table = pa.RecordBatch.from_pydict(columns).take(order)
        cuts = np.flatnonzero(np.diff(groups[order]) | np.diff(blocks[order])) + 1
        path = files.join(folder, f"{readings.first_row}.arrow")
        with files.writer(path) as file, pa.ipc.new_file(file, table.schema) as writer:
            for number, (start, end) in enumerate(itertools.pairwise([0, *cuts, len(order)])):
                writer.write_batch(table[start:end])
                tile = int(groups[order[start]]), int(blocks[order[start]])
                spills.spans.setdefault(tile, []).append((path, number))
    return spills


class Conflict(InputError):
    """Two rows give one series different values at one time. The arguments are the rows' ids."""


@dataclass
class Stretch:
    """A part of one series on its grid."""

    series: int
    start: int  # The first slot.
    values: np.ndarray  # float32 [slots, channels], with NaN for a gap.
    has_line: np.ndarray  # [slots]
    extras: dict[str, np.ndarray]  # [slots], with NaN or empty text where there is none.
    repeats: int  # How many readings were given again with the same value.

    def take(self, slots: np.ndarray) -> np.ndarray:
        """Returns the values at slots of any shape, with NaN outside the stretch."""
        at = slots - self.start
        inside = (at >= 0) & (at < len(self.values))
        found = self.values.take(at, axis=0, mode="clip")
        found[~inside] = np.nan
        return found


@dataclass(frozen=True)
class Tile:
    """All that a worker needs to load one tile."""

    number: int
    slots: range
    reach: tuple[int, int]
    spans: list[_Span]

    def stretches(self, step: int) -> Iterator[Stretch]:
        """Yields each series that has lines within the tile's reach."""
        low, high = self.slots.start - self.reach[0], self.slots.stop + self.reach[1]
        parts = []
        for path, number in self.spans:
            with files.reader(path) as file:
                batch = pa.ipc.open_file(file).get_batch(number)
            slots = batch.column("slot")
            parts.append(batch.filter(pc.and_(pc.greater_equal(slots, low), pc.less(slots, high))))
        table = pa.Table.from_batches(parts).sort_by(
            [("series", "ascending"), ("row", "ascending")]
        )
        columns = {name: table[name].to_numpy() for name in table.column_names}
        cuts = np.flatnonzero(np.diff(columns["series"])) + 1
        for start, end in itertools.pairwise([0, *cuts, len(table)] if len(table) else []):
            yield _on_grid({n: cells[start:end] for n, cells in columns.items()}, step, self.slots)


def _on_grid(columns: dict[str, np.ndarray], step: int, own: range) -> Stretch:
    slots, rows, changes = _told_apart(columns, step), columns["row"], columns["change"]
    start = int(slots.min())
    at, size = slots - start, int(slots.max()) - start + 1
    channels = [cells for name, cells in columns.items() if name.startswith("value ")]
    values, repeats = np.full((size, len(channels)), np.nan, np.float32), 0
    for grid, cells in zip(values.T, channels, strict=True):
        seen = ~np.isnan(cells)
        grid[at[seen]] = cells[seen]
        averaged = seen & (changes == AVERAGED)
        if (clash := seen & ~averaged & (grid[at] != cells)).any():
            entry = clash.argmax()
            other = seen & (at == at[entry]) & (cells != cells[entry])
            raise Conflict(*sorted([int(rows[entry]), int(rows[other][0])]), int(slots[entry]))
        counts = np.bincount(at[seen & ~averaged], minlength=size)
        repeats += (counts - 1)[max(0, own.start - start) : max(0, own.stop - start)].clip(0).sum()
        shared, where, times = np.unique(at[averaged], return_inverse=True, return_counts=True)
        grid[shared] = np.bincount(where, cells[averaged]) / times

    extras = {}
    for name, cells in columns.items():
        if name.startswith("extra "):
            grid = np.full(size, "" if cells.dtype == object else np.nan, cells.dtype)
            grid[at[~is_blank(cells)]] = cells[~is_blank(cells)]
            extras[name.removeprefix("extra ")] = grid
    has_line = np.bincount(at, minlength=size) > 0
    return Stretch(int(columns["series"][0]), start, values, has_line, extras, int(repeats))


def is_blank(cells: np.ndarray) -> np.ndarray:
    """Returns which of some numbers or texts are absent."""
    return cells == "" if cells.dtype == object else np.isnan(cells)


def _told_apart(columns: dict[str, np.ndarray], step: int) -> np.ndarray:
    """Returns the slots. Of two lines at a time that the clock shows twice, one is the later."""
    slots, twice = columns["slot"].copy(), np.flatnonzero(columns["change"] > 0)
    if twice.size:
        newest_first = np.sign(np.diff(slots)).sum() < 0
        twice = twice[::-1] if newest_first else twice
        later = np.delete(twice, np.unique(slots[twice], return_index=True)[1])
        slots[later] += columns["change"][later] // step
    return slots
