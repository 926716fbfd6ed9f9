"""The rows to predict, read in the way that the model's own data was."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from densepack import framings
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord, Positions
from densepack.artifacts.layout import Layout
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import expand
from densepack.framings import table
from densepack.framings.base import Cutting, Framing
from densepack.reading.cells import map_distinct
from densepack.reading.context import Context
from densepack.reading.dataset import FUTURE, DataRange, Dataset
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.reading.times import one_time, plain_style
from densepack.series import header_times
from densepack.series.axis import Axis
from densepack.series.findings import Counts, Findings
from densepack.series.health import HealthCheck
from densepack.series.hierarchy import Hierarchy
from densepack.series.loading import Loaded, read_panel
from densepack.series.panel import PanelPart
from densepack.series.scope import ForecastTimes
from densepack.series.series_files import SeriesFiles
from densepack.serving.pushed import PushedModel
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
    read: Callable[[Any, Findings], Iterator[tuple[Columns, Rows]]]
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    counts: Counts = field(default_factory=Counts)  # Of what opening it has passed over.
    hierarchy: Hierarchy | None = None


def opened(query: Query, model: PushedModel, workspace: Workspace) -> Source:
    """Opens the data as training did, but for the header and for what the query's form sets."""
    for flag, given in ("--from", query.backtest_from), ("--at", query.at):
        if given is not None and not model.layout.history:
            raise InputError(f"{flag} is for a forecast, and this model does not make one")
    if query.backtest_from is not None and query.at is not None:
        raise InputError("give either --at, for one origin, or --from, for many")
    if model.window:
        return _series(query, model, workspace)
    return of_table(query, model.layout, model.record)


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
        flags=record.data.flags if record.data else "",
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
    pack: PackSpec, context: Context, ids: list[str], part: DataRange, findings: Findings
) -> Iterator[tuple[Columns, Rows]]:
    for _, batch in part.batches():
        findings.counts["empty rows"] += batch.checked().empty_rows
        findings.counts["repeated headers"] += batch.repeated_headers
        blank = pa.repeat("", len(batch))
        index = {name: map_distinct(batch.texts.get(name, blank), str) for name in ids}
        yield index, table.cut(batch, pack, context)


def of_series(
    query: Query,
    model: PushedModel,
    workspace: Workspace,
    wanted: ForecastTimes | None,
    more: Mapping[str, FeatureKind] = {},
) -> Loaded:
    """Reads a panel, with the model's inputs and with some more columns."""
    record = model.record
    spec = model.window
    data = model.data
    assert record and spec and data and data.series
    series = data.series
    if query.first_time is not None:
        one_time(query.first_time, plain_style(spec.frequency), "--start")
        data = data.changed(series=series.changed(start=query.first_time))
    kinds = {side.column: side.kind for side in model.layout.inputs} | spec.known
    kinds = {name: kind for name, kind in kinds.items() if name not in (*spec.keys, spec.time)}
    context = Context.of(kinds | dict(more), record.dates)
    paths = {"path": query.data} | ({} if query.future is None else {FUTURE: query.future})
    base = request_for(query, record)
    files = SeriesFiles.open(data, paths, base, context, workspace.sum_over, record)
    if len(files.dataset.files) > 1:  # Of a single file, nothing is left when it grows.
        workspace = replace(workspace, store=model.store)
    loaded = read_panel(files, workspace, wanted)
    is_dated = series.key and header_times.find(expand(series.across), series.date_format)
    if series.start and query.first_time is None and not is_dated:
        loaded.warnings.extend(_on_the_first_time(files, record, series.start))
    return loaded


def first_unlearned(record: IngestRecord) -> str | None:
    """Returns the first time whose reading a forecast has not learned."""
    if record.refitted and record.health and record.window:
        return Axis.of(record.window).name(record.health.last + 1)
    return record.trained_until


def _series(query: Query, model: PushedModel, workspace: Workspace) -> Source:
    record = model.record
    assert record
    wanted = ForecastTimes(query.backtest_from, query.at) if model.layout.history else None
    loaded = of_series(query, model, workspace, wanted)
    panel = loaded.panel
    files = loaded.files
    warnings = list(loaded.warnings)
    first = None
    start = panel.periods.stop if panel.at is None else panel.at + 1  # Of what is predicted.
    if query.backtest_from is not None:
        first = start = files.period_from(query.backtest_from, "--from")
    unlearned = first_unlearned(record)
    is_of_the_past = first is not None or panel.at is not None
    if unlearned and is_of_the_past and start < files.period_from(unlearned, "census.json"):
        flag = "--from" if panel.at is None else "--at"
        remedy = "use `densepack backtest`" if record.refitted else f"give a later {flag}"
        warnings.append(
            f"the model was trained on the readings before {unlearned}, so its errors before then "
            f"flatter it; {remedy}"
        )
    framing = framings.of_series(panel.spec)
    cutting = framing.for_prediction(panel, first)
    # Only what goes into the predictions is examined.
    examined = start - panel.spec.history if panel.spec.horizon else None
    check = HealthCheck.of(panel, examined, record.health, is_thorough=False)
    return Source(
        dataset=files.dataset,
        parts=panel.parts_to_predict(cutting.reach),
        read=functools.partial(_read_part, framing, cutting, check),
        warnings=warnings + cutting.warnings,
        notes=loaded.notes,
        counts=panel.counts,
        hierarchy=panel.hierarchy,
    )


def _on_the_first_time(files: SeriesFiles, record: IngestRecord, start: str) -> list[str]:
    """Rows with no time are dated from training's start only if they are the rows that it read."""
    remedy = "give the time of the first row with --start (in Python, first_time)"
    if record.opening is None:
        return [f"the rows are dated from {start}, as in training; if they start later, {remedy}"]
    given = files.opening()
    pairs = [
        zip(given[name], record.opening[name], strict=False)
        for name in given.keys() & record.opening
    ]
    if not pairs or not all(math.isclose(a, b, rel_tol=1e-5) for p in pairs for a, b in p):
        raise InputError(f"the rows have no times, and do not start as training's did; {remedy}")
    return []


def _read_part(
    framing: Framing, cutting: Cutting, check: HealthCheck, part: PanelPart, findings: Findings
) -> Iterator[tuple[Columns, Rows]]:
    for rows in cutting.read(part, check, findings):
        yield framing.index(rows), rows
