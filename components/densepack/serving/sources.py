"""The rows to predict, read from files in the way that the model's own data was."""

import functools
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord, Positions
from densepack.artifacts.layout import Layout
from densepack.core import gaps
from densepack.core.parallel import in_a_loop
from densepack.reading.context import Context, map_distinct
from densepack.reading.dataset import Dataset
from densepack.reading.request import Request
from densepack.series import days, lines, windows
from densepack.series.source import SeriesSource
from densepack.series.tiles import Tile
from densepack.settings.format import Format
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


class TableRows:
    """A row for each row of the files."""

    def __init__(
        self, path: str, layout: Layout, record: IngestRecord | None, base: Request
    ) -> None:
        ids = record.id if record else None
        self._ids = (ids,) if isinstance(ids, str) else ids or ()
        self._missing, self._width = layout.pack.missing, len(layout.pack.names)
        context = Context.of(
            {i.column: i.kind for i in layout.inputs}, record.dates if record else None
        )
        optional = frozenset(self._ids) - context.kinds.keys()
        request = replace(base, numbers=layout.pack.names, texts=self._ids, optional=optional)
        self.dataset = Dataset({"path": path}, context.added_to(request))
        self._context = context.settled(self.dataset)
        self.counts, self.warnings = Counter[str](), list[str]()

    def __iter__(self) -> Iterator[tuple[Columns, Rows]]:
        """Yields the columns that lead each line of the output, and the rows."""
        ids = None
        for batch in self.dataset.batches():
            ids = [name for name in self._ids if name in batch.texts] if ids is None else ids
            self.counts["empty rows"] += batch.empty_rows
            self.counts["repeated headers"] += batch.repeated_headers
            blank = pa.repeat("", len(batch))
            values = gaps.as_nan(batch.numbers[:, : self._width], self._missing)
            leading = {name: map_distinct(batch.texts.get(name, blank), str) for name in ids}
            yield leading, Rows(values, self._context.columns(batch))


class SeriesRows:
    """A row for each day, for the end of each series, or for each origin of a backtest."""

    def __init__(
        self, path: str, layout: Layout, record: IngestRecord, base: Request, start: str | None
    ) -> None:
        assert record.data and record.data.series
        own = (*record.data.ids, record.data.series.time_feature)
        kinds = {side.column: side.kind for side in layout.inputs if side.column not in own}
        context = Context.of(kinds, record.dates)
        self._source = SeriesSource(record.data, path, base, context, record.dates, in_a_loop)
        self.dataset, self.warnings = self._source.dataset, self._source.warnings
        self.counts = Counter({"empty rows": self._source.survey.empty_rows})
        self._from = None if start is None else self._source.slot_from(start, "--from")

    def __iter__(self) -> Iterator[tuple[Columns, Rows]]:
        """Yields the columns that lead each line of the output, and the rows."""
        source, data = self._source, self._source.data
        window, reach = data.window, (0, 0)
        cut = self._days
        if isinstance(window, Window):
            cutter = windows.Cutter(data, window, source.axis, {})
            cut, reach = functools.partial(self._windows, cutter), cutter.reach
        with tempfile.TemporaryDirectory() as scratch:
            for tile in source.tiles(reach, scratch):
                with source.naming_conflicts():
                    for rows in _gathered(cut(tile)):
                        yield lines.leading_columns(rows, data), rows

    def _days(self, tile: Tile) -> Iterator[Rows]:
        source = self._source
        assert source.data.series
        for stretch in tile.stretches(source.axis.step):
            key = source.extents[stretch.series].key
            yield days.cut(stretch, key, source.data.series, source.axis, (), self.counts)

    def _windows(self, cutter: windows.Cutter, tile: Tile) -> Iterator[Rows]:
        series = cutter.data.series
        assert series
        for stretch in tile.stretches(cutter.axis.step):
            extent = self._source.extents[stretch.series]
            # The last row of the day form is padded with blanks that have not happened yet.
            end = extent.last if series.across else extent.last_line
            if self._from is not None:
                origins = windows.Origins(self._from - 1).of(extent, 0, cutter.window)
                short = extent.last - extent.first + 1 < sum(cutter.reach)
            else:
                short = end - extent.first_line + 1 < cutter.window.history
                origins = range(end, end + (not short))
            self.counts["short series"] += short and extent.last_line in tile.slots
            own = windows.within(origins, tile.slots)
            yield from cutter.cut(stretch, extent.key, own, False, self.counts)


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
