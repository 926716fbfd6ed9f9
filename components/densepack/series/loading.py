"""From files to a panel. Whatever the store holds already is not read again."""

import functools
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from densepack.artifacts import store
from densepack.artifacts.store import Store
from densepack.artifacts.windows import WindowSpec
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import describe, expand, fold
from densepack.reading.dataset import DataRange
from densepack.series import cataloguing, summing
from densepack.series.catalog import Catalog
from densepack.series.contents import Contents
from densepack.series.covariates import Covariates
from densepack.series.hierarchy import Hierarchy
from densepack.series.panel import Panel
from densepack.series.readings import SeriesReader
from densepack.series.scope import ForecastTimes, Scope
from densepack.series.series_files import SeriesFiles
from densepack.series.span_loading import load_spans
from densepack.series.stretches import NEVER, Stretches
from densepack.series.timescale import Timescale
from densepack.settings.series import Series


class Loaded(NamedTuple):
    """A panel, and what was found on the way to it."""

    panel: Panel
    files: SeriesFiles
    contents: Contents
    store_keys: list[str]  # Of the store's files that it was made from.
    warnings: list[str]
    notes: list[str]


def read_panel(
    files: SeriesFiles, workspace: Workspace, wanted: ForecastTimes | None = None
) -> Loaded:
    """Reads all the lines, or only those that the `wanted` forecasts need."""
    files = replace(files, reader=replace(files.reader, is_lenient=bool(wanted)))
    at_time = files.time(wanted.at, "--at") if wanted and wanted.at is not None else None
    until = NEVER if at_time is None else files.axis.last_period_until(at_time)
    range_keys = files.range_keys() if workspace.store and at_time is None else None
    contents = _contents(files, workspace, until, range_keys)
    catalogued = cataloguing.catalogue(files, contents, at_time, only_late=bool(wanted))
    catalog = catalogued.catalog
    warnings = files.warnings + catalogued.warnings
    scope = _scope(files, catalog, catalogued.at, wanted) if wanted else None
    if scope:
        warnings += scope.judge(contents.bad_lines, catalog)

    data = files.reader.data
    spec = files.spec
    series = files.reader.series
    covariates = Covariates.of(
        series, files.axis, spec, catalog.periods, catalogued.of_lines, files.training
    )
    if covariates and files.is_for_training:
        covariates = covariates.with_categories(contents.categories)
        data = data.changed(series=covariates.series)
        spec = WindowSpec.of(data, spec.phase, spec.follows_the_clock)
    panel = Panel(
        data=data,
        spec=spec,
        axis=files.axis,
        catalog=catalog,
        of_lines=catalogued.of_lines,
        loaded=scope.narrowed(catalog) if scope else catalog,
        spans=load_spans(files, contents, catalogued, scope, workspace, range_keys),
        blank=Stretches.none(len(spec.values), files.context.types, files.reader.precision),
        covariates=covariates,
        timeline=contents.readings,
        days=contents.lines,
        at=catalogued.at,
        running_totals=_running_totals(series, catalog),
    )
    keys = [*range_keys, *(span.key for span in panel.spans)] if range_keys else []
    if series.totals:
        trained = files.training.parts if files.training else ()
        hierarchy = Hierarchy.of(series, [extent.key for extent in catalog], trained)
        warnings += [*hierarchy.warnings, *summing.on_ragged_parts(catalog, hierarchy)]
        panel = summing.with_totals(panel, hierarchy, workspace)
    return Loaded(panel, files, contents, keys, warnings, catalogued.notes)


def _running_totals(series: Series, catalog: Catalog) -> np.ndarray | None:
    if not series.differences:
        return None
    columns = [series.columns_of(extent.key) for extent in catalog]
    known = {"all", *map(fold, itertools.chain(*columns))}
    if unknown := [name for name in expand(series.differences) if fold(name) not in known]:
        raise InputError(f"data.series.differences: {describe(unknown)} is not among the readings")
    is_total = functools.cache(series.is_running_total)
    return np.array([list(map(is_total, own)) for own in columns])


def read_catalog(files: SeriesFiles) -> Catalog:
    """Takes only the first pass, in this process."""
    contents = _contents(files, Workspace(), NEVER, None)
    return cataloguing.catalogue(files, contents, None, only_late=False).catalog


class _RangeWork(NamedTuple):
    part: DataRange
    key: str | None
    path: str | None  # Of its stored contents.


def _contents(
    files: SeriesFiles, workspace: Workspace, until: int, keys: Sequence[str] | None
) -> Contents:
    kept = workspace.store if keys else None
    stored = kept.listed() if kept else {}
    work = [
        _RangeWork(part, key, stored.get(key or ""))
        for part, key in zip(files.dataset.ranges, keys or itertools.repeat(None), strict=False)
    ]
    return workspace.sum_over(functools.partial(_contents_of, files.reader, until, kept), work)


def _contents_of(
    reader: SeriesReader, until: int, kept: Store | None, work: _RangeWork
) -> Contents:
    content = store.intact(work.path) if work.path else None
    if content:
        return Contents.model_validate_json(content).placed(work.part)
    contents = Contents.read(reader, until, work.part)
    if kept and work.key and not contents.bad_lines:
        with suppress(InputError, OSError):  # One may predict from a root that is read-only.
            work.part.check_unchanged()
            kept.put(work.key, ".json", contents.model_dump_json().encode())
    return contents.placed(work.part)


def _scope(files: SeriesFiles, catalog: Catalog, at: int | None, wanted: ForecastTimes) -> Scope:
    spec = files.spec
    ends = np.array(cataloguing.latest_origins(catalog, files.reader.series, at)) + 1
    if wanted.since is not None:
        ends[:] = files.period_from(wanted.since, "--from")
    seasons = spec.frequency.seasons.values() if wanted.with_seasons else ()
    return Scope(
        firsts=ends - spec.history,
        margin=max([2 * Timescale.of(spec.frequency).block, *seasons]),
        until=NEVER if at is None else at,
        horizon=spec.horizon,
    )
