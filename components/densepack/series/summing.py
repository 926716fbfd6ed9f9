"""Adds the totals to a panel, as series of their own."""

import functools
from dataclasses import replace

import numpy as np

from densepack.artifacts.store import Store
from densepack.artifacts.workspace import Workspace
from densepack.core import fingerprints
from densepack.core.names import describe
from densepack.series.catalog import Catalog, Extent
from densepack.series.hierarchy import Hierarchy
from densepack.series.panel import Panel, PanelPart
from densepack.series.spans import Span
from densepack.series.stretches import NEVER, Stretches, is_blank


def with_totals(panel: Panel, hierarchy: Hierarchy, workspace: Workspace) -> Panel:
    """Takes one pass over the readings. The totals' spans last only as long as the workspace."""
    if not hierarchy.totals:
        return replace(panel, hierarchy=hierarchy)
    store = Store(workspace.scratch) if workspace.scratch else None
    parts = panel.cross_sections((0, 0))
    spans = workspace.sum_over(functools.partial(_summed, hierarchy, store), parts)
    covariates = panel.covariates
    return replace(
        panel,
        hierarchy=hierarchy,
        catalog=_extended(panel.catalog, hierarchy),
        loaded=_extended(panel.loaded, hierarchy),
        spans=panel.spans + sorted(spans, key=lambda span: span.periods.start),
        covariates=covariates
        and replace(covariates, of_lines=_extended(covariates.of_lines, hierarchy)),
    )


def on_ragged_parts(catalog: Catalog, hierarchy: Hierarchy) -> list[str]:
    """Warns of the series whose late start or early end cuts their totals short."""
    periods = catalog.periods
    ragged = [e.name for e in catalog if (e.first, e.last) != (periods[0], periods[-1])]
    if hierarchy.absence_is_zero or not ragged:
        return []
    return [
        f"{len(ragged):,} series start late or end early, and their totals have gaps wherever they "
        f"have no reading: {describe(ragged)}; if no line means 0, set data.series.absent: 0"
    ]


def _extended(catalog: Catalog, hierarchy: Hierarchy) -> Catalog:
    """A total runs while all of its parts do or, if no line means 0, while any does."""
    _, firsts, lasts, first_lines, last_lines, readings = zip(*catalog, strict=True)
    start, end = hierarchy.most, hierarchy.least
    if hierarchy.absence_is_zero:
        start, end = end, start
    first = start(firsts)
    last = end(lasts)
    is_empty = first > last
    columns = [
        np.where(is_empty, NEVER, first),
        np.where(is_empty, -NEVER, last),
        hierarchy.least(first_lines),
        hierarchy.most(last_lines),
        np.where(is_empty, 0, end(readings)),
    ]
    rows = zip(hierarchy.totals, np.transpose(columns).tolist(), strict=True)
    return Catalog((*catalog, *(Extent(key, *numbers) for key, numbers in rows)))


def _summed(hierarchy: Hierarchy, store: Store | None, part: PanelPart) -> list[Span]:
    stretches = part.load()
    periods = stretches.periods
    if not periods:
        return []

    def table(cells: np.ndarray) -> np.ndarray:
        return stretches.table(part.series, periods, cells)

    values = table(stretches.values)
    has_line = table(stretches.has_line.astype(np.float32)) == 1
    if hierarchy.absence_is_zero:
        values[~has_line] = 0
    count = len(hierarchy.totals)
    totals = Stretches(
        series=len(hierarchy.parts) + np.arange(count),
        starts=np.full(count, periods.start),
        edges=np.arange(count + 1) * len(periods),
        values=hierarchy.added(values).astype(np.float32).reshape(-1, values.shape[2]),
        has_line=hierarchy.added(has_line).ravel() > 0,
        beside={n: _shared(hierarchy, table(c)).ravel() for n, c in stretches.beside.items()},
    )
    span = Span(periods, totals.series, fingerprints.digest("totals", str(periods)))
    content = store.put(span.key, ".parquet", span.encoded(totals)) if store else totals
    return [replace(span, content=content)]


def _shared(hierarchy: Hierarchy, cells: np.ndarray) -> np.ndarray:
    """Of another column, a total has the mean of its parts' numbers, or the text they agree on."""
    is_given = ~is_blank(cells)
    if cells.dtype != object:
        with np.errstate(invalid="ignore"):
            means = hierarchy.added(np.nan_to_num(cells)) / hierarchy.added(is_given)
        return means.astype(np.float32)
    texts, codes = np.unique(np.append(cells, ""), return_inverse=True)
    codes = codes[:-1].reshape(cells.shape)
    least = hierarchy.least(np.where(is_given, codes, len(texts)))
    return texts[np.where(least == hierarchy.most(codes), least, 0)]
