"""Spells out the parts of the `data` section that only a file can settle."""

from dataclasses import replace

from densepack.core.names import clock_range, compress, expand, list_items
from densepack.reading import lists
from densepack.reading.dataset import first_table
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.settings.data import Data


def with_columns(data: Data, path: str | Table) -> Data:
    """Returns `data` with names in place of clock-time ranges, and of columns that hold lists."""
    across = data.series.across if data.series and not data.series.is_across_all else ()
    if not across and (data.series or data.width_is_known):
        return data
    groups = [across] if across else list(data.channels.values()) or [data.columns]
    ends = (name for group in groups for e in group for name in clock_range(e) or expand([e]))
    request = replace(Request.of(data), numbers=tuple(ends))
    table = path if isinstance(path, Table) else first_table(path, request)[1]
    spelled = [_spelled_out(group, table) for group in groups]
    if data.series:
        return data.changed(series=data.series.changed(across=spelled[0]))
    if data.channels:
        return data.changed(channels=dict(zip(data.channels, spelled, strict=True)))
    return data.changed(columns=spelled[0])


def _spelled_out(entries: tuple[str, ...], table: Table) -> list[str]:
    names: list[str] = []
    for entry in entries:
        ends = clock_range(entry)
        names += table.heading.between(*ends, table.path) if ends else expand([entry])
    places = table.heading.find(names[0]) if len(names) == 1 else []
    length = lists.length(table.preview(places[0])) if places else 0
    return [list_items(names[0], length)] if length else compress(names)
