"""The rows to predict, read from files in the way that the model's own data was."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord, Positions
from densepack.artifacts.layout import Layout
from densepack.core import gaps
from densepack.core.parallel import SumOver
from densepack.reading.context import Context, map_distinct
from densepack.reading.dataset import DataRange, Dataset
from densepack.reading.request import Request
from densepack.series import days, lines, windows
from densepack.series.axis import Axis
from densepack.series.source import SeriesSource
from densepack.series.survey import Extent
from densepack.series.tiles import Stretch, Tile
from densepack.settings.data import Data
from densepack.settings.format import Format
from densepack.settings.packing import PackSpec
from densepack.settings.series import Window
from densepack.tasks.base import Columns

_UNKNOWN = Positions(width=0, index={})


def request_like(record: IngestRecord | None, form: Format, prefix: str) -> Request:
    """Returns a request that reads as training did, but for the header and for what `form` sets."""
    if not record:  # The model was exported by a pipeline of the user's own.
        return Request(format=form, positions=_UNKNOWN, prefix=prefix)
    given = form.model_dump(exclude_unset=True)
    return Request(
        gap_words=record.gap_words,
        replace=record.data.replace if record.data else {},
        format=record.file_format.changed(**{"header": None} | given),
        prefix=prefix,
        known=record.text_form,
        positions=record.positions or _UNKNOWN,
    )


# Takes a part of the data, and a count of what is left out. Yields the columns that lead each line
# of the output, with the rows. It can be sent to a worker.
Reader = Callable[[Any, Counter[str]], Iterator[tuple[Columns, Rows]]]


class TableRows:
    """A row for each row of the files."""

    def __init__(
        self, path: str, layout: Layout, record: IngestRecord | None, base: Request
    ) -> None:
        ids = record.id if record else None
        ids = (ids,) if isinstance(ids, str) else ids or ()
        context = Context.of(
            {i.column: i.kind for i in layout.inputs}, record.dates if record else None
        )
        optional = frozenset(ids) - context.kinds.keys()
        request = replace(base, numbers=layout.pack.names, texts=ids, optional=optional)
        self.dataset = Dataset({"path": path}, context.added_to(request))
        found = [name for name in ids if name in self.dataset.found]
        self.reader: Reader = functools.partial(
            _read_range, layout.pack, context.settled(self.dataset), found
        )
        self.warnings = list[str]()

    def parts(self, scratch: str) -> Sequence[Any]:
        """Returns what `reader` takes, in the order of the output."""
        return self.dataset.ranges

    def naming_conflicts(self) -> AbstractContextManager[None]:
        """A table's rows cannot conflict."""
        return nullcontext()


def _read_range(
    spec: PackSpec, context: Context, ids: list[str], part: DataRange, counts: Counter[str]
) -> Iterator[tuple[Columns, Rows]]:
    for _, batch in part.batches():
        counts["empty rows"] += batch.checked().empty_rows
        counts["repeated headers"] += batch.repeated_headers
        blank = pa.repeat("", len(batch))
        values = gaps.as_nan(batch.numbers[:, : len(spec.names)], spec.missing)
        leading = {name: map_distinct(batch.texts.get(name, blank), str) for name in ids}
        yield leading, Rows(values, context.columns(batch))


class SeriesRows:
    """A row for each day, for the end of each series, or for each origin of a backtest."""

    def __init__(
        self,
        path: str,
        layout: Layout,
        record: IngestRecord,
        base: Request,
        start: str | None,
        sum_over: SumOver,
    ) -> None:
        assert record.data and record.data.series
        own = (*record.data.ids, record.data.series.time_feature)
        kinds = {side.column: side.kind for side in layout.inputs if side.column not in own}
        context = Context.of(kinds, record.dates)
        self._source = source = SeriesSource(
            record.data, path, base, context, record.dates, sum_over
        )
        self.dataset, self.warnings = source.dataset, source.warnings
        self.naming_conflicts = source.naming_conflicts
        first = None if start is None else source.slot_from(start, "--from")
        self.reader = _TileReader(source.data, source.axis, source.extents, first)

    def parts(self, scratch: str) -> Sequence[Any]:
        """Returns what `reader` takes, in the order of the output."""
        window = self._source.data.window
        reach = (window.history, window.horizon) if isinstance(window, Window) else (0, 0)
        return self._source.tiles(reach, scratch)


@dataclass(frozen=True)
class _TileReader:
    data: Data
    axis: Axis
    extents: list[Extent]
    first: int | None  # The first slot that a backtest forecasts.

    def __call__(self, tile: Tile, counts: Counter[str]) -> Iterator[tuple[Columns, Rows]]:
        stretches = tile.stretches(self.axis.step)
        for rows in _gathered(rows for s in stretches for rows in self._cut(s, tile, counts)):
            yield lines.leading_columns(rows, self.data), rows

    def _cut(self, stretch: Stretch, tile: Tile, counts: Counter[str]) -> Iterable[Rows]:
        series, window, extent = self.data.series, self.data.window, self.extents[stretch.series]
        assert series
        if not isinstance(window, Window):
            return [days.cut(stretch, extent.key, series, self.axis, (), counts)]
        if self.first is not None:
            origins = windows.Origins(self.first - 1).of(extent, 0, window)
            short = extent.last - extent.first + 1 < window.history + window.horizon
        else:
            # The last row of the day form is padded with blanks that have not happened yet.
            end = extent.last if series.across else extent.last_line
            short = end - extent.first_line + 1 < window.history
            origins = range(end, end + (not short))
            if not short and end in tile.slots:
                last = dict(
                    zip(series.channels, stretch.take(np.array([[end]]))[0, 0], strict=True)
                )
                counts["blank end"] += all(np.isnan(last[name]) for name in self.data.labels)
        counts["short series"] += short and extent.last_line in tile.slots
        cutter = windows.Cutter(self.data, window, self.axis, {})
        return cutter.cut(stretch, extent.key, windows.within(origins, tile.slots), False, counts)


def _gathered(parts: Iterator[Rows]) -> Iterator[Rows]:
    """Joins small parts, because a call of the model costs the same for one row as for hundreds."""
    waiting, rows = list[Rows](), 0
    for part in parts:
        waiting.append(part)
        if (rows := rows + len(part)) >= 2048:
            yield Rows.joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield Rows.joined(waiting)
