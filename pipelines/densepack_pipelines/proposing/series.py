"""A config for readings in time, in the long, the wide or the day form."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from densepack.core import durations
from densepack.core.names import clock_seconds, describe, expand, fold
from densepack.core.parallel import in_a_loop
from densepack.reading import resolve
from densepack.reading.context import Context
from densepack.reading.heading import Heading
from densepack.reading.request import Request
from densepack.series.source import SeriesSource
from densepack.settings.data import Data
from densepack_pipelines.proposing.columns import TIME_PARTS, Column, Preview, declared, runs
from densepack_pipelines.proposing.draft import Draft

_READINGS_A_DAY = (24, 48, 96, 144, 288, 1440)
_STEP_OF_A_LONG_DAY = {25: "1h", 50: "30min", 100: "15min"}  # The clocks go back on such a day.
_MOST_KEYS = 3
_FORMS = {
    "across": "a row for each day",
    "values": "a line for each reading",
    "each": "a column for each series",
}


def draft(
    preview: Preview, label: Column | None, given: Mapping[str, Any], all_names: bool
) -> Draft | None:
    """Returns None unless the file looks like series. With a label, each day is one row.

    Args:
        preview: The first rows.
        label: The column to predict, unless the readings themselves are to be forecast.
        given: The keys of `data.series` that the user has set. The guesses build on them.
        all_names: Whether any text that never changes in the first rows is taken for a key.
    """
    columns = [column for column in preview.columns if column is not label]
    times = _named(columns, given, "time") or _times(columns)
    if not (times or given) or any(column.list_length for column in columns):
        return None
    columns = [c for c in columns if c in times or fold(c.name) not in (*TIME_PARTS, "weekday")]
    keys = _named(columns, given, "key")
    form = next((form for form in _FORMS if form in given), None)
    chosen = _named(columns, given, form) if form else []
    values = [c for c in columns if c.is_quantity and c not in (*times, *keys)]
    day = next((run for run in runs(columns).values() if _is_a_day(run, times)), [])
    if times and not keys:
        taken = {*times, *(chosen or day or values)}
        names = [c for c in columns if c not in taken and not c.is_quantity and not c.is_date]
        names = [c for c in names if all_names or c.distinct > 1 or c.is_key or not c.in_file]
        keys = _keys(times, names, [c for c in values if c not in (chosen or day)])
    values = chosen or day or [column for column in values if column not in keys]
    rest = [column for column in columns if column not in {*times, *keys, *values}]
    # Many readings beside a column of classes are a table, even if each row has a date.
    has_classes = label or any(c.holds_classes and not c.is_quantity for c in rest)
    if not values or (len(values) > 3 and has_classes and not given):
        return None

    form = form or ("across" if day else "values" if keys or len(values) == 1 else "each")
    series: dict[str, Any] = {"time": _names(times)} if times else {}
    series |= {"key": _names(keys)} if keys else {}
    series[form] = "all" if form == "each" and not (rest or label) else declared(values)
    if form == "across" and _has_room_for_a_long_day(values):
        series["every"] = _STEP_OF_A_LONG_DAY[len(values)]
    guesses = [f"Form: readings in time, with {_FORMS[form]}."]
    for title, listed in (
        ("Time", times),
        ("Series' key", keys),
        ("Readings", values),
        ("Left out", rest),
    ):
        guesses += [f"{title}: {describe([column.name for column in listed])}."] if listed else []
    if label:
        task = "classification" if label.holds_classes or not label.is_numeric else "regression"
        data = {"series": series, "window": "day", "label": label.name}
        return Draft(
            {"data": data, "model": {"task": task}},
            [*guesses, f"Task: {task} of each day's {label.name}."],
        )
    data = {"series": series, "window": {"history": 1, "horizon": 1}}
    guesses.append("Task: forecast. To predict a label instead, give --label.")
    return Draft({"data": data, "model": {"task": "forecast"}}, guesses)


def window_for(data: Data) -> dict[str, int]:
    """Returns a usual history and horizon for the series' step, cut down to suit their length."""
    path = data.paths["path"]
    source = SeriesSource(
        resolve.with_columns(data, path),
        data.paths,
        Request.of(data),
        Context.of({}),
        in_a_loop,
        None,
    )
    step = source.axis.frequency.step
    if step < durations.HOUR:
        history, horizon = min(288, round(durations.DAY / step)), 12
    else:
        history, horizon = (168, 24) if step < durations.DAY else (28, 7)
    length = int(np.median([e.length for e in source.extents if e.readings]))
    return {
        "history": max(1, min(history, length // 4)),
        "horizon": max(1, min(horizon, length // 10)),
    }


def _named(columns: list[Column], given: Mapping[str, Any], key: str) -> list[Column]:
    """Returns the columns that a key names. The reader says later which of the names are absent."""
    entries = given.get(key, [])
    names = expand(map(str, entries if isinstance(entries, list) else [entries]))
    heading = Heading(column.name for column in columns)
    return [columns[place] for name in names for place in heading.find(name)[:1]]


def _times(columns: list[Column]) -> list[Column]:
    """Returns a date with its time of day or else a year, a month, a day and so on, if any."""
    by_part = {column.time_part: column for column in reversed(columns)}
    date = [column for column in columns if column.is_date][:1]
    if not date:
        parts = [by_part[part] for part in itertools.takewhile(by_part.__contains__, TIME_PARTS)]
        return parts if parts[2:] else []
    if _has_several_hours(date):
        return date
    clock = [column for column in columns if column.is_clock][:1]
    with_minutes = clock and clock[0].time_part == "hour" and "minute" in by_part
    return date + clock + ([by_part["minute"]] if with_minutes else [])


def _has_several_hours(times: list[Column]) -> bool:
    return len({cell.partition(":")[0][-2:] for c in times for cell in c.filled if ":" in cell}) > 1


def _is_a_day(run: list[Column], times: list[Column]) -> bool:
    by_clock = all(clock_seconds(column.name) is not None for column in run)
    dates_only = times and (len(times) == 1 or times[-1].time_part == "day")
    daily = dates_only and not _has_several_hours(times)
    whole = len(run) in _READINGS_A_DAY or _has_room_for_a_long_day(run)
    return by_clock or bool(daily and whole)


def _has_room_for_a_long_day(run: list[Column]) -> bool:
    return len(run) in _STEP_OF_A_LONG_DAY and len(run[-1].filled) < len(run[0].filled) / 10


def _keys(times: list[Column], names: list[Column], numbers: list[Column]) -> list[Column]:
    """Returns the fewest columns that tell apart the lines of one time.

    A name that never changes in the first rows is a key too, since the file may be sorted by it.
    """

    def tell_apart(keys: tuple[Column, ...]) -> bool:
        lines = list(zip(*(column.cells for column in (*times, *keys)), strict=False))
        return len(set(lines)) >= 0.9 * len(lines)

    fixed = [c for c in names if c.distinct == 1 or not c.in_file]
    varying = [c for c in (*names, *numbers[:10]) if c not in fixed and c.distinct <= len(c.cells)]
    varying = [c for c in varying if not c.is_quantity or c.holds_classes]
    choices = (
        keys for n in range(_MOST_KEYS + 1) for keys in itertools.combinations(varying[:10], n)
    )
    found = {*fixed, *next(filter(tell_apart, choices), ())}
    return [column for column in (*names, *numbers) if column in found]


def _names(columns: list[Column]) -> str | list[str]:
    return [column.name for column in columns] if columns[1:] else columns[0].name
