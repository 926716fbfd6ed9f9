"""A pandas DataFrame as a Parquet file, so that it is read exactly as any other data is."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from densepack.core import files
from densepack.core.errors import InputError
from densepack.settings.data import Data

if TYPE_CHECKING:
    import pandas as pd


def write(frame: "pd.DataFrame", data: Data | None, path: str) -> None:
    """Writes the columns and a named index. An index of times stands in for the series' time."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"the data must be a pandas DataFrame or a path, not {type(frame).__name__}"
        )
    time = data.series.time[:1] if data and data.series else ()
    if time and isinstance(frame.index, pd.DatetimeIndex) and not frame.index.name:
        frame = frame.rename_axis(time[0])
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = [
        "_".join(str(part) for part in name if part != "") if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    table = pa.table([_array(column) for _, column in frame.items()], names)
    with files.replacing(path) as file:
        pq.write_table(table, file, row_group_size=max(1, (1 << 22) // max(1, len(names))))


def _array(column: "pd.Series") -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # The column mixes numbers with words.
        return pa.array(column.astype(str).where(column.notna(), None), from_pandas=True)
