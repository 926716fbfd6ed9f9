"""The columns that say which row, or which series and time, a line of predictions is about."""

import numpy as np

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.core import clock
from densepack.series.axis import Axis
from densepack.settings.data import Data


def leading_columns(rows: Rows, data: Data) -> dict[str, np.ndarray]:
    """Returns the ids. A day adds its `date`, and each step of a forecast `origin` and `time`."""
    found = {name: rows.columns[name] for name in data.ids if name in rows.columns}
    if not data.series:
        return found
    times = rows.columns[examples.TIME]
    if not data.horizon:
        return found | {"date": clock.iso(times).astype("U10").astype(object)}
    axis = Axis.of(data)
    ahead = times[:, None] + np.arange(1, data.horizon + 1) * axis.step
    found["origin"] = axis.iso(times)
    return {n: c.repeat(data.horizon) for n, c in found.items()} | {"time": axis.iso(ahead.ravel())}


def joined(leading: dict[str, np.ndarray], results: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns both sets of columns. An id that has the name of a result gets `id_` before it."""
    return {f"id_{n}" if n in results else n: cells for n, cells in leading.items()} | results
