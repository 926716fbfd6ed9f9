"""The rows to predict, read in the way that the model's own data was."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from densepack import framings
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord, Positions
from densepack.artifacts.layout import Layout
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.framings import table
from densepack.framings.base import Counts, Cutter, Framing
from densepack.ingest import advice
from densepack.reading.cells import map_distinct
from densepack.reading.context import Context
from densepack.reading.dataset import FUTURE, DataRange, Dataset
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.reading.times import one_time, plain_style
from densepack.series.axis import Axis
from densepack.series.health import Examiner
from densepack.series.needs import Wanted
from densepack.series.source import SeriesSource
from densepack.series.tiles import Tile
from densepack.settings.data import FeatureKind
from densepack.settings.format import Format
from densepack.settings.packing import PackSpec
from densepack.tasks.base import Columns

_UNKNOWN = Positions(width=0, index={})


@dataclass(frozen=True)
class Query:
    """What is to be predicted."""

    data: str | Table
    form: Format
    backtest_from: str | None = None
    first_time: str | None = None  # That of the first row, for data with no time column.
    future: str | Table | None = None  # Lines that give the known columns over the horizon.
    at: str | None = None  # The last time of every series' history.


@dataclass(frozen=True)
class Source:
    """Opened data."""

    dataset: Dataset
    parts: Sequence[Any]  # In the order of the output.
    # Yields a part's rows after the index of their lines. It can be sent to a worker.
    read: Callable[[Any, Counts], Iterator[tuple[Columns, Rows]]]
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    naming_conflicts: Callable[[], AbstractContextManager[Any]] = nullcontext


def opened(
    query: Query,
    layout: Layout,
    record: IngestRecord | None,
    sum_over: SumOver,
    scratch: str | None,
) -> Source:
    """Opens the data as training did, but for the header and for what the query's form sets."""
    for flag, given in ("--from", query.backtest_from), ("--at", query.at):
        if given is not None and not layout.history:
            raise InputError(f"{flag} is for a forecast, and this model does not make one")
    if query.backtest_from is not None and query.at is not None:
        raise InputError("give either --at, for one origin, or --from, for many")
    if record and record.window:
        return _series(query, layout, record, sum_over, scratch)
    return of_table(query, layout, record)


def request_for(query: Query, record: IngestRecord | None) -> Request:
    """Returns a request for no columns yet."""
    series = record and record.data and record.data.series
    if query.first_time is not None and not (series and series.start):
        raise InputError("--start is for a model that was trained with data.series.start")
    if query.future is not None and not (series and series.known):
        raise InputError("--future is for a model that was trained with data.series.known")
    if not record:  # The model was exported by a pipeline of the user's own.
        return Request(format=query.form, positions=_UNKNOWN, prefix="--")
    return Request(
        gap_words=record.gap_words,
        replace=record.data.replace if record.data else {},
        units=record.data.units if record.data else {},
        format=record.file_format.changed(
            **{"header": None} | query.form.model_dump(exclude_unset=True)
        ),
        prefix="--",
        known=record.text_form,
        positions=record.positions or _UNKNOWN,
    )


def of_table(
    query: Query, layout: Layout, record: IngestRecord | None, more: Mapping[str, FeatureKind] = {}
) -> Source:
    """Opens a table, for the model's inputs and for some more columns."""
    ids = record.id if record else None
    ids = (ids,) if isinstance(ids, str) else ids or ()
    context = Context.of(
        {i.column: i.kind for i in layout.inputs} | dict(more), record.dates if record else None
    )
    optional = frozenset(ids) - context.kinds.keys()
    request = replace(
        request_for(query, record), numbers=layout.pack.names, texts=ids, optional=optional
    )
    dataset = Dataset({"path": query.data}, context.added_to(request))
    found = [name for name in ids if name in dataset.found]
    read = functools.partial(_read_range, layout.pack, context.settled(dataset), found)
    return Source(dataset, dataset.ranges, read)


def _read_range(
    pack: PackSpec, context: Context, ids: list[str], part: DataRange, counts: Counts
) -> Iterator[tuple[Columns, Rows]]:
    for _, batch in part.batches():
        counts["empty rows"] += batch.checked().empty_rows
        counts["repeated headers"] += batch.repeated_headers
        blank = pa.repeat("", len(batch))
        index = {name: map_distinct(batch.texts.get(name, blank), str) for name in ids}
        yield index, table.cut(batch, pack, context)


def of_series(
    query: Query,
    layout: Layout,
    record: IngestRecord,
    sum_over: SumOver,
    scratch: str | None,
    wanted: Wanted | None,
    more: Mapping[str, FeatureKind] = {},
) -> SeriesSource:
    """Opens readings in time, for the model's inputs and for some more columns."""
    data, spec = record.data, record.window
    assert data and data.series and spec
    if query.first_time is not None:
        one_time(query.first_time, plain_style(spec.frequency), "--start")
        data = data.changed(series=data.series.changed(start=query.first_time))
    kinds = {i.column: i.kind for i in layout.inputs if i.column not in (*spec.keys, spec.time)}
    context = Context.of(
        kinds | {n: k for n, k in spec.known.items() if n != spec.time} | dict(more), record.dates
    )
    paths = {"path": query.data} | ({} if query.future is None else {FUTURE: query.future})
    base = request_for(query, record)
    source = SeriesSource(data, paths, base, context, sum_over, scratch, record, wanted)
    if data.series and data.series.start and query.first_time is None:
        source.warnings += _on_the_first_time(source, record, data.series.start)
    return source


def first_unlearned(record: IngestRecord) -> str | None:
    """Returns the first time whose reading a forecast has not learned."""
    if record.refitted and record.health and record.window:
        return Axis.of(record.window).name(record.health.last + 1)
    return record.trained_until


def _series(
    query: Query, layout: Layout, record: IngestRecord, sum_over: SumOver, scratch: str | None
) -> Source:
    wanted = Wanted(query.backtest_from, query.at) if layout.history else None
    source = of_series(query, layout, record, sum_over, scratch, wanted)
    spec, warnings, first = source.spec, list(source.warnings), None
    origin = source.periods.stop if source.at is None else source.at + 1
    if query.backtest_from is not None:
        origin = first = source.period_from(query.backtest_from, "--from")
    until, flag = first_unlearned(record), "--from" if source.at is None else "--at"
    if until and wanted != Wanted() and origin < source.period_from(until, "census.json"):
        remedy = "use `densepack backtest`" if record.refitted else f"give a later {flag}"
        warnings.append(
            f"the model was trained on the readings before {until}, so its errors before then "
            f"flatter it; {remedy}"
        )
    framing = framings.of_series(source.spec)
    cutter = framing.for_prediction(source, first)
    # Only what goes into the predictions is examined.
    examiner = Examiner.of(source, origin - spec.history if spec.horizon else None, record.health)
    tiles, read = (
        source.tiles(cutter.reach),
        functools.partial(_read_tile, framing, cutter, examiner),
    )
    more, notes = advice.counted(source.counts)
    warnings += cutter.warnings + more
    return Source(
        source.dataset, tiles, read, warnings, source.notes + notes, source.naming_conflicts
    )


def _on_the_first_time(source: SeriesSource, record: IngestRecord, start: str) -> list[str]:
    """Rows with no time are dated from training's start only if they are the rows that it read."""
    remedy = "give the time of the first row with --start (in Python, first_time)"
    if record.opening is None:
        return [f"the rows are dated from {start}, as in training; if they start later, {remedy}"]
    given = source.opening()
    pairs = [
        zip(given[name], record.opening[name], strict=False)
        for name in given.keys() & record.opening
    ]
    if not pairs or not all(math.isclose(a, b, rel_tol=1e-5) for p in pairs for a, b in p):
        raise InputError(f"the rows have no times, and do not start as training's did; {remedy}")
    return []


def _read_tile(
    framing: Framing, cutter: Cutter, examiner: Examiner, tile: Tile, counts: Counts
) -> Iterator[tuple[Columns, Rows]]:
    for rows in Rows.gathered(cutter.rows(tile, examiner, counts)):
        yield framing.index(rows), rows
