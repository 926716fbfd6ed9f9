"""Brings each series' readings together, in memory that does not grow with the data.

The series and the time axis are cut into tiles. One pass sorts each batch of readings by tile and
spills it to a file. A second pass loads one tile at a time, with the edges of its neighbours.
Readings that are in memory already, as a DataFrame's are, stay there.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.artifacts import examples
from densepack.core import files
from densepack.reading.context import Context
from densepack.reading.dataset import DataRange
from densepack.series.needs import Needed
from densepack.series.readings import Key, SeriesReader
from densepack.series.stretches import Lines, Stretches, on_grids, overlap
from densepack.series.survey import Extent, identity

TILE_CELLS = 1 << 19

# A record batch, or else a spill file and the start and the length of a record batch in it.
_Span: TypeAlias = pa.RecordBatch | tuple[str, int, int]
# A batch has these columns, and after them those that lie beside the readings.
_FIELDS = ("series", "periods", "rows", "changes", "values")


@dataclass(frozen=True)
class Tiling:
    """A tile is a group of series over `length` periods."""

    numbers: dict[Key, int]  # Each series' position, by its identity.
    groups: np.ndarray  # Each series' group.
    origin: int  # Where the first tiles start.
    length: int
    reach: tuple[int, int]  # How many periods before and after its own a tile needs.

    @classmethod
    def of(
        cls,
        extents: Sequence[Extent],
        cells: float | np.ndarray,
        reach: tuple[int, int],
        unit: int = 1,
    ) -> "Tiling":
        """Takes the cells in a period, of all or of each series. Tiles hold whole `unit`s."""
        length = -(-max(int(TILE_CELLS / np.max(cells)), 2 * sum(reach), 1) // unit) * unit
        sizes = np.array([extent.last_line - extent.first_line + 1 for extent in extents])
        groups = np.cumsum(sizes.clip(0, length) * cells).astype(np.int64) // TILE_CELLS
        origin = min(extent.first_line for extent in extents) // unit * unit
        numbers = {identity(extent.key): number for number, extent in enumerate(extents)}
        return cls(numbers, groups, origin, length, reach)

    def blocks(self, periods: np.ndarray) -> np.ndarray:
        """Returns how far along the axis the tiles of some periods lie."""
        return (periods - self.origin) // self.length


@dataclass
class Spills:
    """Where the readings of each tile were spilled, and what was found on the way. These add up."""

    spans: dict[tuple[int, int], list[_Span]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, parts: Sequence[Lines], tiling: Tiling, path: str | None) -> "Spills":
        """Sorts lines by tile. Given a path, it writes them to a file there."""
        table = pa.Table.from_batches(map(_as_batch, parts))
        groups = tiling.groups[table.column(0).to_numpy()]
        blocks = tiling.blocks(table.column(1).to_numpy())
        order, spills = np.lexsort((blocks, groups)), cls()
        cuts = [0, *np.flatnonzero(np.diff(groups[order]) | np.diff(blocks[order])) + 1, len(order)]
        (batch,) = table.take(order).combine_chunks().to_batches()
        spans = [batch[start:end] for start, end in itertools.pairwise(cuts)]
        for first, span in zip(
            order[cuts[:-1]], _written(spans, path) if path else spans, strict=True
        ):
            spills.spans[int(groups[first]), int(blocks[first])] = [span]
        return spills

    def __add__(self, other: "Spills") -> "Spills":
        more = {tile: self.spans.get(tile, []) + spans for tile, spans in other.spans.items()}
        return Spills(self.spans | more, self.counts + other.counts)

    def tiles(
        self, tiling: Tiling, filled: Sequence[range] = (), absent: float = 0
    ) -> list["Tile"]:
        """Returns the tiles that have readings, or whose windows reach some.

        `filled` gives each series the periods in which no line means the value `absent`.
        """
        if not self.spans:
            return []
        places = {(group, block + n) for group, block in self.spans for n in (0, 1)}
        by_group: dict[int, dict[int, range]] = {}
        for series, periods in enumerate(filled):
            by_group.setdefault(group := int(tiling.groups[series]), {})[series] = periods
            first, last = tiling.blocks(np.array([periods.start, periods.stop - 1]))
            places |= {(group, block) for block in range(first, last + 1)}
        starts = {block: tiling.origin + block * tiling.length for _, block in places}
        return [
            Tile(
                number,
                range(starts[block], starts[block] + tiling.length),
                tiling.reach,
                [span for n in (-1, 0, 1) for span in self.spans.get((group, block + n), [])],
                by_group.get(group, {}),
                absent,
                next(iter(self.spans.values()))[0],
            )
            for number, (group, block) in enumerate(sorted(places))
        ]


def spill(
    reader: SeriesReader,
    context: Context,
    tiling: Tiling,
    needed: Needed | None,
    folder: str | None,
    part: DataRange,
) -> Spills:
    """Sorts a range's readings by tile. Lines that are to be aggregated keep their times."""
    spills = Spills()
    for found in reader.read(part):
        numbers = np.array([tiling.numbers.get(identity(key), 0) for key in found.keys], np.int32)
        found = needed.among(found, numbers, reader.axis) if needed else found
        if not len(found.lines):
            continue
        columns = context.columns(found.batch, reader.data.missing_in_features)
        beside = {name: pa.array(cells).take(found.lines) for name, cells in columns.items()}
        beside |= {examples.TIME: found.times} if reader.axis.aggregates else {}
        periods, rows = reader.axis.periods(found.times), found.first_row + found.lines
        lines = Lines(numbers[found.series], periods, rows, found.changes, found.values, beside)
        spills += Spills.of([lines], tiling, folder and files.join(folder, f"{rows[0]}.arrow"))
    return spills


def _as_batch(lines: Lines) -> pa.RecordBatch:
    values = pa.FixedSizeListArray.from_arrays(lines.values.ravel(), lines.values.shape[1])
    own = lines.series, lines.periods, lines.rows, lines.changes.astype(np.int32), values
    return pa.record_batch([*own, *lines.beside.values()], [*_FIELDS, *lines.beside])


def _as_lines(table: pa.Table) -> Lines:
    series, periods, rows, changes, values, *others = table.columns
    flat = pc.list_flatten(values).to_numpy().reshape(-1, values.type.list_size)
    names = table.column_names[len(_FIELDS) :]
    beside = {name: cells.to_numpy() for name, cells in zip(names, others, strict=True)}
    return Lines(
        series.to_numpy(), periods.to_numpy(), rows.to_numpy(), changes.to_numpy(), flat, beside
    )


def _written(batches: list[pa.RecordBatch], path: str) -> list[_Span]:
    spans = list[_Span]()
    with files.replacing(path) as file:
        for batch in batches:
            start = file.tell()
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            spans.append((path, start, file.tell() - start))
    return spans


def _loaded(span: _Span) -> pa.RecordBatch:
    if not isinstance(span, tuple):
        return span
    return pa.ipc.open_stream(files.read_range(*span)).read_next_batch()


@dataclass(frozen=True)
class Tile:
    """All that a worker needs to load one tile."""

    number: int
    periods: range
    reach: tuple[int, int]
    spans: list[_Span]
    filled: dict[int, range]  # These two are described at `Spills.tiles`.
    absent: float
    any_span: _Span  # It shows the columns, where the tile has no line of its own.

    def lines(self) -> Iterator[tuple[int, Lines]]:
        """Yields each series that has lines within reach. They keep their order."""
        lines = self._lines()
        numbers, starts = np.unique(lines.series, return_index=True)
        for series, ends in zip(numbers, itertools.pairwise([*starts, None]), strict=True):
            yield int(series), lines[slice(*ends)]

    def stretches(self, step: int) -> Stretches:
        """Returns each series on its grid."""
        filled = {n: both for n, own in self.filled.items() if (both := overlap(own, self._needed))}
        return on_grids(self._lines(), step, self.periods, filled, self.absent)

    @property
    def _needed(self) -> range:
        """Its own periods, and those within reach of them."""
        return range(self.periods.start - self.reach[0], self.periods.stop + self.reach[1])

    def _lines(self) -> Lines:
        wanted, parts = self._needed, []
        for batch in map(_loaded, self.spans):
            periods = batch.column(1).to_numpy()
            chosen = (periods >= wanted.start) & (periods < wanted.stop)
            parts.append(batch if chosen.all() else batch.filter(chosen))
        lines = _as_lines(pa.Table.from_batches(parts or [_loaded(self.any_span)[:0]]))
        return lines[np.lexsort((lines.rows, lines.series))]
