"""A config for readings in time, in the long, the wide or the day form."""

import itertools
from typing import Any

import numpy as np

from densepack.core import durations
from densepack.core.names import clock_seconds, describe, fold
from densepack.core.parallel import in_a_loop
from densepack.reading import resolve
from densepack.reading.context import Context
from densepack.reading.request import Request
from densepack.series.source import SeriesSource
from densepack.settings.data import Data
from densepack_pipelines.proposing.columns import Column, Preview, declared, runs
from densepack_pipelines.proposing.draft import Draft

_READINGS_A_DAY = (24, 48, 96, 144, 288, 1440)
_MOST_KEYS = 3
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")


def draft(
    preview: Preview, label: Column | None, start_is_given: bool, all_names: bool
) -> Draft | None:
    """Returns None unless the file looks like series. With a label, each day is one row.

    With `all_names`, any text that never changes in the first rows is taken for a key.
    """
    columns = [column for column in preview.columns if column is not label]
    times = [column for column in columns if column.is_date][:1]
    times += [column for column in columns if times and column.is_clock][:1]
    by_name = {fold(column.name): column for column in columns}
    parts = list(map(by_name.__getitem__, itertools.takewhile(by_name.__contains__, _TIME_PARTS)))
    times = times or (parts if parts[2:] else [])
    columns = [c for c in columns if c in times or fold(c.name) not in (*_TIME_PARTS, "weekday")]
    if not (times or start_is_given) or any(column.list_length for column in columns):
        return None
    values = [column for column in columns if column.is_quantity and column not in times]
    day = next((run for run in runs(columns).values() if _is_a_day(run, times)), None)
    taken = {*times, *(day or values)}
    names = [c for c in columns if c not in taken and not c.is_quantity and not c.is_date]
    names = [c for c in names if all_names or c.distinct > 1 or c.is_key or not c.in_file]
    keys = _keys(times, names, [c for c in values if not day or c not in taken]) if times else []
    values = [column for column in values if column not in keys]
    rest = [column for column in columns if column not in {*times, *keys, *(day or values)}]
    # Many readings beside a column of classes are a table, even if each row has a date.
    if not values or (
        len(values) > 3 and (label or any(c.holds_classes and not c.is_quantity for c in rest))
    ):
        return None

    series: dict[str, Any] = {"time": _names(times)} if times else {}
    series |= {"key": _names(keys)} if keys else {}
    if day:
        form, series["across"] = "a row for each day", declared(day)
    elif keys or len(values) == 1:
        form, series["values"] = "a line for each reading", declared(values)
    else:
        form, series["each"] = (
            "a column for each series",
            declared(values) if rest or label else "all",
        )
    guesses = [f"Form: readings in time, with {form}."]
    for title, chosen in (
        ("Time", times),
        ("Series' key", keys),
        ("Readings", day or values),
        ("Left out", rest),
    ):
        guesses += [f"{title}: {describe([column.name for column in chosen])}."] if chosen else []
    if label:
        task = "classification" if label.holds_classes or not label.is_numeric else "regression"
        data = {"series": series, "window": "day", "label": label.name}
        return Draft(
            {"data": data, "model": {"task": task}},
            [*guesses, f"Task: {task} of each day's {label.name}."],
        )
    data = {"series": series, "window": {"history": 1, "horizon": 1}}
    guesses.append("Task: forecast. To predict a label instead, give --label.")
    suggestions = ["  quantiles: [0.1, 0.5, 0.9]"]
    return Draft({"data": data, "model": {"task": "forecast"}}, guesses, suggestions=suggestions)


def window_for(data: Data) -> dict[str, int]:
    """Returns a usual history and horizon for the series' step, cut down to suit their length."""
    path = data.paths["path"]
    source = SeriesSource(
        resolve.with_columns(data, path), path, Request.of(data), Context.of({}), {}, in_a_loop
    )
    step = source.axis.step / 1000
    if step < durations.HOUR:
        history, horizon = min(288, round(durations.DAY / step)), 12
    else:
        history, horizon = (168, 24) if step < durations.DAY else (28, 7)
    length = int(np.median([e.last - e.first + 1 for e in source.extents if e.readings]))
    return {
        "history": max(1, min(history, length // 4)),
        "horizon": max(1, min(horizon, length // 10)),
    }


def _is_a_day(run: list[Column], times: list[Column]) -> bool:
    by_clock = all(clock_seconds(column.name) is not None for column in run)
    daily = (
        len(times) == 1
        and len({cell.partition(":")[0][-2:] for cell in times[0].filled if ":" in cell}) <= 1
    )
    return by_clock or (daily and len(run) in _READINGS_A_DAY)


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
