"""Which columns tell one series from another, and which only describe a series."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from densepack.core.durations import DAY
from densepack_pipelines.proposing import times
from densepack_pipelines.proposing.columns import Column, Preview, runs
from densepack_pipelines.proposing.lines import LineCodes

_MOST_COLUMNS = 20
_SHORTEST_BLOCK = 10  # Of the lines of one series, in a file that is sorted by its key.
_APART = 0.9  # So many lines must have a series and a time to themselves. A few may be repeated.
_MOSTLY_APART = 0.6


class Keys(NamedTuple):
    """The last two hold the other columns that never change within a series."""

    key: list[Column]
    static: list[Column]
    idle: list[Column]  # These are the same in all the series, or only number them again.


def find(preview: Preview, time: list[Column], names: list[Column], numbers: list[Column]) -> Keys:
    """The key is the least set of columns that makes the times unique.

    Args:
        preview: The first rows.
        time: The columns of the time. There are none if each row is a whole series.
        names: The other columns of text and codes.
        numbers: Those that may be readings.
    """
    columns = names[:_MOST_COLUMNS] + numbers[:_MOST_COLUMNS]
    if not columns:
        return Keys([], [], [])
    lines = LineCodes.of(preview, time, columns)
    counts = {column: lines.series([column]) for column in columns}
    # Each of many numbers might be a reading, so they can be a key only if there are no more.
    most = 3 * lines.most_at_a_time
    usable = [
        c
        for c in columns
        if 1 < counts[c] <= len(lines) / (2 if time else 1)
        and (c in names or _lies_in_blocks(c, lines) or (c.is_whole and counts[c] <= most))
    ]
    if lines.share_apart([]) < _MOSTLY_APART and lines.share_apart(usable) >= _APART:
        key = _least(usable, names, lines)
    else:  # Each series has times of its own, or the lines are events.
        values = [] if runs(preview.columns) else numbers[:1]  # Classes separate rows too.
        are_apart = lines.share_apart([]) >= _MOSTLY_APART
        key = [
            c
            for c in usable
            if not c.in_file
            or (c.filled and _lies_in_blocks(c, lines))
            or (c in names and (c.is_key or (are_apart and _separates(c, values))))
        ]
        key = [c for c in key if not (are_apart and _marks_times(c, time, lines))]
        key = _least(key, names, lines, keeps_every_series=True)
    # A later file may hold more sensors, and a blank column may be why times come again.
    is_unclear = lines.share_apart(key) < _MOSTLY_APART
    key += [
        c
        for c in columns
        if counts[c] == 1 and time and (c.is_key or not c.in_file) and (c.filled or is_unclear)
    ]
    count = lines.series(key)
    fixed = [c for c in columns if c not in key and count > 1 and lines.series([*key, c]) == count]
    if time and 2 * count > len(lines):
        fixed = []
    idle = [c for c in fixed if counts[c] == 1 or (c.is_whole and counts[c] == count)]
    return Keys(
        key=[column for column in preview.columns if column in key],
        static=[column for column in fixed if column not in idle],
        idle=idle,
    )


def _least(
    key: list[Column], names: list[Column], lines: LineCodes, keeps_every_series: bool = False
) -> list[Column]:
    """Drops what is not needed: numbers before names, and later columns before earlier ones."""
    for column in sorted(key, key=lambda c: (c in names, c.is_key, -key.index(c))):
        others = [c for c in key if c is not column]
        series = lines.series(others) / lines.series(key)
        apart = lines.share_apart(others)
        # A flag cuts most series in pieces, and tells only the odd repeated line apart.
        is_needless = apart == lines.share_apart(key) or (apart >= _APART and series <= 2 / 3)
        if series == 1 or (is_needless and not keeps_every_series):
            key = others
    return key


def _lies_in_blocks(column: Column, lines: LineCodes) -> bool:
    """Whether the file seems sorted by a column. A number that comes back is a reading."""
    blocks = lines.blocks(column)
    comes_back = len(blocks) > lines.series([column])
    if column.distinct > 1 or (column.is_numeric and comes_back):
        return False
    return bool((blocks < _SHORTEST_BLOCK).mean() <= 0.1)


def _marks_times(column: Column, time: list[Column], lines: LineCodes) -> bool:
    """Whether a column only sorts the times of one regular series, as a kind of day does.

    Sensors that report in turn look the same, except that theirs changes with every line.
    """
    blocks = lines.blocks(column)
    step = times.regular_step(time)
    if not step or not column.in_file or len(blocks) <= lines.series([column]):
        return False
    return step >= DAY or blocks.mean() >= 2


def _separates(column: Column, values: list[Column]) -> bool:
    """Whether the readings move far less from line to line within each of a column's values."""
    by_key, together = defaultdict(list), []
    for key, cell in zip(column.cells, values[0].cells if values else (), strict=False):
        with suppress(ValueError):
            together.append(float(cell.replace(",", ".")))
            by_key[key].append(together[-1])
    moves = [np.nansum(np.abs(np.diff(part))) for part in (together, *by_key.values())]
    return sum(moves[1:]) < moves[0] / 2
