"""From what the files hold to the catalog, as `aggregate`, `absent` and `--at` shape it."""

from typing import NamedTuple

import numpy as np

from densepack.artifacts.windows import WindowSpec
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.core.series_names import identity, joined
from densepack.reading.times import Times
from densepack.series import aggregation, time_checks
from densepack.series.axis import Axis, without_a_zone
from densepack.series.catalog import Catalog, Extent
from densepack.series.contents import Contents
from densepack.series.series_files import SeriesFiles
from densepack.settings.series import Series


class Catalogued(NamedTuple):
    """The series of a dataset."""

    catalog: Catalog
    of_lines: Catalog  # As the lines themselves give it.
    at: int | None  # The one origin that is wanted, if there is one.
    warnings: list[str]
    notes: list[str]


def catalogue(
    files: SeriesFiles, contents: Contents, at_time: Times | None, only_late: bool
) -> Catalogued:
    """Refuses times that cannot be right. With `only_late`, those long before the rest may pass."""
    series = files.reader.series
    axis = files.axis
    at = None if at_time is None else _origin(at_time, contents, axis)
    if not files.is_for_training and not axis.zone and contents.offsets - {np.inf}:
        raise without_a_zone("the times have")
    warnings = []
    if not files.zone_is_given:
        warnings += time_checks.on_offsets(contents.offsets, axis, series.timezone)
    place = files.dataset.place
    time_checks.refuse_stray_times(contents.lines, contents.outermost, axis, place, only_late)

    of_lines = Catalog.of(contents.extents.values())
    if series.static:
        _refuse_changing_statics(of_lines, series)
    if not _has_readings(of_lines):
        if contents.bad_lines:
            raise InputError(contents.bad_lines[0].message)
        cause = "; every value is a gap" if at is None else " up to the time of --at"
        raise InputError(f"{files.dataset.name} holds no reading{cause}")
    catalog = of_lines
    notes = []
    if series.aggregate:
        last = aggregation.last_finished(np.array(contents.latest), axis)
        last = last if at is None else min(last, at)
        catalog = of_lines.until(last)
        if last < of_lines.periods[-1]:
            notes.append(f"the period of {axis.name(last + 1)} is not over yet, and is left out")
        if not _has_readings(catalog):
            raise InputError(f"{files.dataset.name} holds no whole period: {notes[0]}")
    if series.absent is not None:
        end = time_checks.end_before_stray_readings(contents.readings, contents.last_readings)
        if end is not None:
            warnings.append(_on_stray_readings(files, contents, end))
            catalog = catalog.until(end)
        catalog = _without_absence(catalog, files.spec, at if contents.goes_on else None)
    if contents.respelled:
        spellings = describe(sorted(map(", ".join, contents.respelled)))
        warnings.append(f"these spellings are taken for the same series: {spellings}")
    return Catalogued(catalog, of_lines, at, warnings + catalog.on_alike_keys(), notes)


def latest_origins(catalog: Catalog, series: Series, at: int | None) -> list[int]:
    """Returns the period that each series is forecast from.

    Blank lines after the newest reading of all are the future. So is the blank end of a row of the
    day form, whatever the other series hold.
    """
    if at is not None:
        return [at] * len(catalog)
    if series.totals:  # Only forecasts from one origin can be added up.
        return [catalog.periods[-1]] * len(catalog)
    if series.across:
        return [extent.last for extent in catalog]
    return [min(extent.last_line, catalog.periods[-1]) for extent in catalog]


def _refuse_changing_statics(catalog: Catalog, series: Series) -> None:
    seen = dict[str, Extent]()
    for extent in catalog:
        first = seen.setdefault(series.identity(extent.key), extent)
        for column, one, other in zip(series.keys, first.key, extent.key, strict=True):
            if identity([one]) != identity([other]):
                name = joined(series.without_static(extent.key))
                raise InputError(
                    f"the static column {column} is both {one!r} and {other!r} in the series "
                    f"{name}; mend the file, or move the column to data.series.key"
                )


def _on_stray_readings(files: SeriesFiles, contents: Contents, end: int) -> str:
    newest = max(contents.last_readings)
    last_line = contents.outermost[1]
    place = files.dataset.place(last_line.row) if last_line.period == newest else files.dataset.name
    return (
        f"{place}: the time {files.axis.name(newest)} lies far after all the other readings, which "
        f"end at {files.axis.name(end)}, so it is left out; mend the line, or remove it"
    )


def _has_readings(catalog: Catalog) -> bool:
    return any(extent.readings for extent in catalog)


def _origin(time: Times, contents: Contents, axis: Axis) -> int:
    """An aggregated period counts only if it is over. Its very start names all of it."""
    period = axis.last_period_until(time)
    if not contents.latest:
        return period
    instant = axis.of_lines.place(time)[0][0]
    start, end = axis.starts(np.array([period, period + 1]))
    last_finished = aggregation.last_finished(np.array(contents.latest), axis)
    is_over = contents.newest <= instant and last_finished >= period
    return period - 1 if start < instant < end and not is_over else period


def _without_absence(catalog: Catalog, spec: WindowSpec, end: int | None) -> Catalog:
    """Each series goes on until an `end`, or else until the last reading of all.

    A row of a day is filled whole.
    """
    unit = 1 if spec.horizon else spec.history
    last = catalog.periods[-1] // unit * unit + unit - 1 if end is None else end

    def filled(extent: Extent) -> Extent:
        first = extent.first // unit * unit
        return extent._replace(first=first, last=last, last_line=max(last, extent.last_line))

    return Catalog(tuple(filled(extent) if extent.readings else extent for extent in catalog))
