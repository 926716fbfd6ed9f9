"""A config for readings in time, in the long, the wide or the day form."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from densepack.core import durations
from densepack.core.errors import InputError
from densepack.core.names import clock_seconds, describe, expand, fold
from densepack.core.parallel import in_a_loop
from densepack.reading import resolve
from densepack.reading.context import Context
from densepack.reading.heading import Heading
from densepack.reading.request import Request
from densepack.series import header_times
from densepack.series.loading import read_catalog
from densepack.series.series_files import SeriesFiles
from densepack.settings.data import Data
from densepack.settings.series import MOST_SMOOTHED
from densepack_pipelines.proposing import keys, times
from densepack_pipelines.proposing.columns import MONTH_NAME, Column, Preview, declared, runs
from densepack_pipelines.proposing.draft import Draft

TARGET_NAMES = ("y", "target")  # Other libraries' names for what is forecast.
_READINGS_A_DAY = (24, 48, 96, 144, 288, 1440)
_STEP_OF_A_LONG_DAY = {25: "1h", 50: "30min", 100: "15min"}  # The clocks go back on such a day.
_STEP_STEMS = ("d", "day", "w", "wk", "week", "m", "month", "q", "quarter", "year", "period")
_FORMS = {
    "across": "a row of consecutive readings",
    "values": "a line for each reading",
    "each": "a column for each series",
}


def draft(
    preview: Preview, label: Column | None, given: Mapping[str, Any], with_static: bool
) -> Draft | None:
    """Returns None unless the file looks like series. With a label, each day is one row.

    Args:
        preview: The first rows.
        label: The column to predict, unless the readings themselves are to be forecast.
        given: The keys of `data.series` that the user has set. The guesses build on them.
        with_static: Whether the columns that seem never to change within a series are declared.
    """
    columns = [column for column in preview.columns if column is not label]
    time = _named(columns, given, "time") or times.find(columns, not label)
    if any(column.list_length for column in columns):
        return None
    if not (label or given.keys() & {*_FORMS, "time"}):
        in_rows = _a_series_in_each_row(preview, bool(time), given)
        if in_rows or not (time or given):
            return in_rows
    elif not (time or given):
        return None
    key, known, static = (_named(columns, given, name) for name in ("key", "known", "static"))
    columns = [column for column in columns if column not in (*known, *static)]
    form = next((form for form in _FORMS if form in given), None)
    chosen = _named(columns, given, form) if form else []
    others = [c for c in columns if c not in time and not times.only_counts(c)]
    others = others if any(c.is_quantity for c in others) else [c for c in columns if c not in time]
    values = [c for c in others if c.is_quantity and c not in key]
    months = _months(values, time)
    day = months or next((run for run in runs(columns).values() if _is_a_day(run, time)), [])
    if time and not key:
        taken = set(chosen or day or values)
        names = [c for c in others if c not in taken and not c.is_quantity and not c.is_date]
        numbers = [c for c in values if c not in (chosen or day)]
        key, fixed, idle = keys.find(preview, time, names, numbers)
        if with_static and (chosen or day or {*values} - {*key, *fixed, *idle}):
            static = static or fixed
            values = [column for column in values if column not in (*fixed, *idle)]
        key = key if chosen or day or set(values) - set(key) else [c for c in key if c in names]
    values = [column for column in values if column not in key]
    values = chosen or day or _likeliest_readings(values, has_key=bool(key))
    rest = [column for column in columns if column not in {*time, *key, *static, *values}]
    # Many readings beside a label, or a run of them beside some classes, are a table.
    has_classes = any(c.holds_classes and not (c.is_quantity or (key and c.is_flag)) for c in rest)
    if not values or (len(values) > 3 and (label or (has_classes and runs(columns))) and not given):
        return None

    form = form or ("across" if day else "values" if key or len(values) == 1 else "each")
    series: dict[str, Any] = {"time": _names(time)} if time else {}
    series |= {"key": _names(key)} if key else {}
    series |= {"static": _names(static)} if static else {}
    series[form] = "all" if form == "each" and not (rest or label) else declared(values)
    if form == "across" and _has_room_for_a_long_day(values):
        series["every"] = _STEP_OF_A_LONG_DAY[len(values)]
    series |= {"every": "1mo"} if form == "across" and values == months else {}
    guesses = [f"Form: readings in time, with {_FORMS[form]}."]
    for title, listed in (
        ("Time", time),
        ("Series' key", key),
        ("Static", static),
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
    return _forecast(series, guesses)


def _likeliest_readings(columns: list[Column], has_key: bool) -> list[Column]:
    """Leaves out flags, and all else beside a `y`. Without a key, a blank column is a series."""
    named = [column for column in columns if fold(column.name) in TARGET_NAMES]
    is_xyz = any(fold(column.name) == "x" for column in columns)
    varied = [c for c in columns if set(c.filled) != {"0", "1"} and (c.filled or not has_key)]
    return ([] if is_xyz else named) or varied or columns


def _forecast(series: dict[str, Any], guesses: list[str]) -> Draft:
    data = {"series": series, "window": {"history": 1, "horizon": 1}}
    guesses.append("Task: forecast. To predict a label instead, give --label.")
    model = {"task": "forecast", "quantiles": [0.1, 0.9], "refit": True}
    return Draft({"data": data, "model": model}, guesses)


def _a_series_in_each_row(
    preview: Preview, has_time: bool, given: Mapping[str, Any]
) -> Draft | None:
    """The names of such a file's columns are its times, and its other columns describe the series.

    Numbered names that do not say what they count may be a table's, unless only a name leads them.
    """
    if not preview.has_header and has_time:
        return None
    after_names = itertools.dropwhile(lambda column: column.words == column.cells, preview.columns)
    found = header_times.find([c.name for c in after_names], given.get("date_format"))
    if not found:
        return None
    readings = set(found.names)
    others = [column for column in preview.columns if column.name not in readings]
    if found.stem is not None:
        is_a_name = [c.words == c.cells and c.distinct == len(c.cells) > 2 for c in others] == [
            True
        ]
        is_plain = found.stem in _STEP_STEMS or is_a_name
        if has_time or not is_plain or any(column.is_named_label for column in others):
            return None
    names = [column for column in others if not column.is_quantity]
    key, static, _ = keys.find(preview, [], names, [c for c in others if c.is_quantity])
    key = _named(others, given, "key") or key or [c for c in names[:1] if len(c.cells) == 1]
    if not key and found.stem is None:
        raise InputError(
            f"the columns of {preview.path} are named by times, but no others tell its rows apart; "
            "add a column that names each series or, if it is a table, give --label"
        )
    if not key:
        return None
    static = [column for column in static if column not in key]
    series = {"key": _names(key), "across": "all"} | ({"static": _names(static)} if static else {})
    if found.stem not in (None, *_STEP_STEMS):
        series |= {"start": "1", "every": "1step"}
    guesses = [
        f"Form: a series in each row, which {describe([column.name for column in key])} names.",
        f"Time: the names of the columns, from {found.names[0]} to {found.names[-1]}.",
    ]
    guesses += [f"Static: {describe([column.name for column in static])}."] if static else []
    return _forecast(series, guesses)


def window_for(data: Data, asked: int | None) -> dict[str, int]:
    """Returns a usual history and horizon for the series' step, cut down to suit their length.

    A horizon that is `asked` for gets a history that suits it. Where smoothing can use more of the
    series than that, the history is longer, and the usual one is its least.
    """
    path = next(iter(data.paths.values()))
    data = resolve.with_columns(data, path)
    files = SeriesFiles.open(data, data.paths, Request.of(data), Context.of({}), in_a_loop)
    frequency = files.axis.frequency
    if not frequency.has_dates:
        history, horizon = 48, 12
    elif frequency.step < durations.HOUR:
        history, horizon = min(288, round(durations.DAY / frequency.step)), 12
    elif frequency.step < durations.DAY:
        history, horizon = 168, 24
    elif week := frequency.seasons.get("week"):
        history, horizon = 4 * week, week
    else:
        year = frequency.seasons.get("year", 4)
        history, horizon = (4 if year <= 12 else 2) * year, min(year, 13)
    lengths = [extent.length for extent in read_catalog(files) if extent.readings]
    length = int(np.median(lengths))
    # A history that falls just short of a year would hide the seasons.
    least = year if 3 * (year := frequency.seasons.get("year", 1)) <= length else 1
    history = max(least, min(history, length // 3))
    if asked:
        history = max(history, asked, min(2 * asked, length // 2))
    window = {"history": history, "horizon": asked or max(1, min(horizon, length // 10))}
    longest = min(max(lengths), MOST_SMOOTHED)
    return window | ({"history": longest, "min_history": history} if longest > history else {})


def _named(columns: list[Column], given: Mapping[str, Any], key: str) -> list[Column]:
    """Returns the columns that a key names. The reader says later which of the names are absent."""
    entries = given.get(key, [])
    names = expand(map(str, entries if isinstance(entries, list) else [entries]))
    heading = Heading(column.name for column in columns)
    return [columns[place] for name in names for place in heading.find(name)[:1]]


def _months(columns: list[Column], time: list[Column]) -> list[Column]:
    """Returns the twelve months' columns of a file that has a row for each year."""
    found = [column for column in columns if re.fullmatch(MONTH_NAME, fold(column.name))]
    return found if len(found) == 12 and [c.time_part for c in time] == ["year"] else []


def _is_a_day(run: list[Column], time: list[Column]) -> bool:
    by_clock = all(clock_seconds(column.name) is not None for column in run)
    dates_only = time and (len(time) == 1 or time[-1].time_part == "day")
    daily = dates_only and not times.has_several_hours(time)
    whole = len(run) in _READINGS_A_DAY or _has_room_for_a_long_day(run)
    return by_clock or bool(daily and whole)


def _has_room_for_a_long_day(run: list[Column]) -> bool:
    return len(run) in _STEP_OF_A_LONG_DAY and len(run[-1].filled) < len(run[0].filled) / 10


def _names(columns: list[Column]) -> str | list[str]:
    return [column.name for column in columns] if columns[1:] else columns[0].name
