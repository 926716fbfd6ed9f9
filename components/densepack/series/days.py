"""`window: day`: one row for each series and local day."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.core import clock
from densepack.core.errors import InputError
from densepack.series.axis import Axis
from densepack.series.tiles import Stretch, is_blank
from densepack.settings.series import Series
from densepack.tasks.base import observed_mean


def cut(
    stretch: Stretch,
    key: Sequence[str],
    series: Series,
    axis: Axis,
    labels: Collection[str],
    left_out: Counter[str],
) -> Rows:
    """Returns the days that have any reading, and counts the others in `left_out`.

    Of another column, a day takes the mean if it holds numbers, and else the first text. A label
    has to be the same all day.
    """
    width = clock.DAY // axis.step
    days = np.arange(stretch.start // width, (stretch.start + len(stretch.values) - 1) // width + 1)
    slots = days[:, None] * width + np.arange(width)
    values = stretch.take(slots).swapaxes(1, 2).reshape(len(days), -1)
    columns = {n: np.full(len(days), v, object) for n, v in zip(series.keys, key, strict=True)}
    columns[examples.TIME] = days * clock.DAY
    columns[series.time_feature] = clock.iso(columns[examples.TIME])
    for name, cells in stretch.extras.items():
        # A slot outside the stretch repeats its edge, which belongs to the same day.
        table = cells.take(slots - stretch.start, mode="clip")
        blank = is_blank(table) | (slots < stretch.start) | (slots >= stretch.start + len(cells))
        first = table[np.arange(len(days)), blank.argmin(axis=1)]
        if name in labels and (varies := ~blank & (table != first[:, None])).any():
            day = int(varies.any(axis=1).argmax())
            raise InputError(
                f"the label {name} is both {first[day]!r} and {table[varies][0]!r} on "
                f"{columns[series.time_feature][day][:10]}{''.join(f', {part}' for part in key)}; "
                "with window: day it must be the same all day"
            )
        if cells.dtype != object and name not in labels:
            first = observed_mean(np.where(blank, np.nan, table)).astype(np.float32)
        columns[name] = first
    observed = ~np.isnan(values).all(axis=1)
    left_out["no reading"] += int((~observed).sum())
    return Rows(values, columns)[observed]
