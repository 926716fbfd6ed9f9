"""Which columns give the time of a line, and which only repeat a part of it."""

import itertools
import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa

from densepack.artifacts.ingest import DateStyle
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.reading.request import Batch
from densepack.reading.times import TimeReader
from densepack.series import grid, time_columns
from densepack.series.time_columns import part_of_a_year
from densepack_pipelines.proposing.columns import TIME_PARTS, Column

_REGULAR = 0.9
_STEP_NAME = re.compile(r"ds|t|(time[ _]?)?(step|idx|index)|time|period|date")
_CALENDAR_NAME = re.compile(r"week|quarter|season|weekday|do[wy]|day[ _]?of[ _]?(week|month|year)")


def find(columns: list[Column], is_forecast: bool) -> list[Column]:
    """Returns a date with its time of day, or else a year, a month and so on, or a step number."""
    by_part = {column.time_part: column for column in reversed(columns)}
    # An export may give each line the start and the end of the whole query too.
    date = sorted((c for c in columns if c.is_date), key=lambda c: c.distinct == 1)[:1]
    if not date:
        parts = [by_part[part] for part in itertools.takewhile(by_part.__contains__, TIME_PARTS)]
        if parts[2:] or not is_forecast:
            return parts if parts[2:] else []
        parts += [c for c in columns if parts and c not in parts and part_of_a_year(c.name)]
        if parts and _counts_on(parts[0]) and max(part.distinct for part in parts) > 1:
            return parts[:2]
        return [
            c
            for c in columns
            if _STEP_NAME.fullmatch(fold(c.name)) and c.distinct > 1 and _counts_on(c)
        ][:1]
    if has_several_hours(date):
        return date
    clock = [column for column in columns if column.is_clock][:1]
    with_minutes = clock and clock[0].time_part == "hour" and "minute" in by_part
    return date + clock + ([by_part["minute"]] if with_minutes else [])


def has_several_hours(times: list[Column]) -> bool:
    """Whether some columns' cells hold times of day, and not all in one hour."""
    return len({cell.partition(":")[0][-2:] for c in times for cell in c.filled if ":" in cell}) > 1


def only_counts(column: Column) -> bool:
    """Whether a column is a part of the calendar or a row's number, and so no reading."""
    if column.time_part or _CALENDAR_NAME.fullmatch(fold(column.name)):
        return True
    return len(column.cells) > 2 and any(
        column.cells == [str(first + row) for row in range(len(column.cells))] for first in (0, 1)
    )


def _counts_on(column: Column) -> bool:
    """Whether whole numbers mostly stay or move on by one amount from line to line."""
    if not all(re.fullmatch(r"-?\d{1,7}", cell) for cell in column.cells):
        return False
    moves = Counter(int(b) - int(a) for a, b in itertools.pairwise(column.cells) if a != b)
    return max(moves.values(), default=0) >= 0.7 * moves.total()


def regular_step(time: list[Column]) -> int | None:
    """Returns the milliseconds between the first lines, if they follow each other on one grid."""
    texts = {column.name: pa.array(column.cells, pa.string()) for column in time}
    batch = Batch(np.empty((len(time[0].cells), 0)), texts, str)
    with suppress(InputError, pa.ArrowInvalid):
        style = time_columns.settled(DateStyle(), list(texts), [batch])
        joined = time_columns.joined(style, list(texts), batch)
        clock = TimeReader("", style, "").settled([joined]).attempt(joined, str)[0].clock
        found = clock[~np.isnan(clock)].astype(np.int64)
        frequency = grid.frequency_of(0 * found, found, found)
        if frequency and (np.abs(np.diff(frequency.periods(found))) == 1).mean() >= _REGULAR:
            return frequency.step
    return None
