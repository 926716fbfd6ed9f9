"""Gives a panel its spans: those that the store holds whole, and the others built anew."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from densepack.artifacts import examples, store
from densepack.artifacts.store import Store
from densepack.artifacts.workspace import Workspace
from densepack.core import series_names
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.core.parallel import SumOver
from densepack.series import aggregation, remedies
from densepack.series.catalog import Catalog
from densepack.series.cataloguing import Catalogued
from densepack.series.contents import Contents
from densepack.series.lines import Lines
from densepack.series.scope import Scope
from densepack.series.series_files import SeriesFiles
from densepack.series.span_building import LineSorter, SpanBuilder
from densepack.series.span_plan import SpanPlan
from densepack.series.spans import Span
from densepack.series.stretches import Conflict


def load_spans(
    files: SeriesFiles,
    contents: Contents,
    catalogued: Catalogued,
    scope: Scope | None,
    workspace: Workspace,
    range_keys: Sequence[str] | None,
) -> list[Span]:
    """Only training keeps readings in the store, and only if its ranges have keys."""
    catalog = catalogued.catalog
    aggregator = _aggregator(files, catalog, contents)
    plan = SpanPlan.of(
        catalog=scope.narrowed(catalogued.of_lines) if scope else catalogued.of_lines,
        contents=contents,
        axis=files.axis,
        channels=len(files.spec.values),
        range_keys=range_keys or [""] * len(files.dataset.ranges),
        more_key=aggregator.key if aggregator else lambda _: "",
    )
    kept = workspace.store if range_keys and files.is_for_training else None
    spans = _reused(plan, workspace.sum_over, kept.listed()) if kept else {}
    sorter = LineSorter(
        reader=files.reader,
        context=files.context,
        numbers=catalog.numbers,
        plan=plan.only([span.key not in spans for span in plan.spans]),
        scope=scope,
        folder=workspace.scratch,
        is_for_the_store=bool(kept),
    )
    builder = SpanBuilder(
        step=files.axis.frequency.step,
        blank=_no_lines(files),
        takes_corrections=bool(files.reader.series.corrections),
        aggregator=aggregator,
        store=kept or (Store(workspace.scratch) if workspace.scratch else None),
    )
    try:
        spans |= _built(files, sorter, builder, workspace.sum_over)
    except Conflict as conflict:
        raise _in_words(conflict, files, catalog, contents) from None
    return [spans[span.key] for span in plan.spans]


def _aggregator(
    files: SeriesFiles, catalog: Catalog, contents: Contents
) -> aggregation.Aggregator | None:
    series = files.reader.series
    if not series.aggregate:
        return None
    columns = [series.columns_of(extent.key) for extent in catalog]
    series.check_methods(tuple(dict.fromkeys(itertools.chain(*columns))))
    usual_step = aggregation.own_step(np.array(contents.latest))
    return aggregation.Aggregator(series, files.axis, columns, usual_step, catalog.periods[-1])


def _no_lines(files: SeriesFiles) -> Lines:
    times = {examples.TIME: np.int64} if files.axis.aggregates else {}
    return Lines.none(len(files.spec.values), {**files.context.types, **times})


def _reused(plan: SpanPlan, sum_over: SumOver, stored: dict[str, str]) -> dict[str, Span]:
    """Returns the planned spans that the store holds whole, by their keys."""
    work = [(span, stored[span.key]) for span in plan.spans if span.key in stored]
    return {span.key: span for span in sum_over(_if_intact, work)} if work else {}


def _if_intact(work: tuple[Span, str]) -> list[Span]:
    span, path = work
    content = store.intact(path)
    return [span.stored_at(path, content)] if content else []


def _built(
    files: SeriesFiles, sorter: LineSorter, builder: SpanBuilder, sum_over: SumOver
) -> dict[str, Span]:
    plan = sorter.plan
    if not plan.spans:
        return {}
    numbers = sorted(set(itertools.chain(*plan.ranges)))
    pieces = defaultdict(list)
    for position, piece in sum_over(sorter, [files.dataset.ranges[n] for n in numbers]):
        pieces[position].append(piece)
    work = [(span, pieces[position]) for position, span in enumerate(plan.spans)]
    return {span.key: span for span in sum_over(builder, work)}


def _in_words(
    conflict: Conflict, files: SeriesFiles, catalog: Catalog, contents: Contents
) -> InputError:
    """Names both lines."""
    *rows, series, period = conflict.args
    places = list(map(files.dataset.place, rows))
    cells = zip(files.reader.series.keys, catalog[series].key, strict=True)
    if blank := [name for name, cell in cells if not cell]:
        return InputError(
            f"the key column {describe(blank)} is blank in {' and '.join(places)}, so their series "
            "cannot be told apart; fill it in"
        )
    spellings = [
        ", ".join(key)
        for key in contents.respelled
        if series_names.identity(key) == catalog.identities[series]
    ]
    return remedies.conflict(places, period, files.axis, files.reader.series, sorted(spellings))
