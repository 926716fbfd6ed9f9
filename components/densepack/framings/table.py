"""A table's framing, in which each row of the files is a row to learn from."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import DateStyle
from densepack.core import gaps, spelling
from densepack.core.errors import InputError
from densepack.framings import splitting
from densepack.framings.base import Framing
from densepack.reading import times
from densepack.reading.cells import map_distinct
from densepack.reading.context import Context, texts_of
from densepack.reading.dataset import Dataset
from densepack.reading.request import Batch
from densepack.settings.data import Data, Split
from densepack.settings.packing import PackSpec
from densepack.tasks.base import Columns


class TableFraming(Framing):
    """A row is known by its ids."""

    order = (examples.ROW,)

    def __init__(self, ids: tuple[str, ...]) -> None:
        self._ids = ids

    def index(self, rows: Rows) -> Columns:
        return {name: rows.columns[name] for name in self._ids if name in rows.columns}

    def positions(self, pack: PackSpec) -> list[str]:
        return list(pack.names)


def cut(batch: Batch, pack: PackSpec, context: Context) -> Rows:
    """Returns a batch's rows."""
    values = gaps.as_nan(batch.numbers[:, : len(pack.names)], pack.missing)
    return Rows(values, context.columns(batch))


@dataclass(frozen=True)
class TableSplit:
    """Gives the rows of a table their split keys."""

    split: Split
    dates: times.TimeReader | None  # None unless it is by a column of dates, unlike plain numbers.

    @classmethod
    def of(cls, data: Data, dataset: Dataset) -> "TableSplit":
        """Reads off the data how the split's column is written."""
        split, form = data.split, data.split.date_format or data.date_format
        if split.by != "date" or not split.column:
            return cls(split, None)
        first = next(iter(texts_of(dataset, split.column))).unique().to_pylist()
        if not form and times.are_plain_numbers([t for t in first[:1000] if t]):
            return cls(split, None)
        reader = times.TimeReader(split.column, DateStyle(format=form), "data.split.date_format")
        return cls(split, reader.settled(texts_of(dataset, split.column)))

    def key_at(self, text: str) -> float:
        """Returns the key that `data.split.at` means."""
        if not self.dates:
            return _number(text, "data.split.at")
        at = times.one_time(text, self.dates.style, "data.split.at")
        return float(at.clock[0] - np.nan_to_num(at.offset[0]))

    def keys(self, rows: Rows, batch: Batch, lines: np.ndarray) -> np.ndarray:
        """Returns the keys of rows that are some of the lines of a batch."""
        column = self.split.column
        if not column:
            order = rows.columns[examples.ROW].astype(float)
            return order if self.split.by == "order" else splitting.by_hash(rows.values)
        texts = batch.texts[column].take(pa.array(lines))
        if self.split.by == "group":
            return splitting.by_group(texts)
        if not self.dates:
            return map_distinct(texts, lambda text: _number(text, f"column {column}"), float)
        found = self.dates.read(texts, lambda row: batch.place(int(lines[row])))
        if (blank := np.isnan(found.clock)).any():
            where = batch.place(int(lines[blank.argmax()]))
            raise InputError(f"{where}, column {column}: the date of the split is blank")
        return found.clock - np.nan_to_num(found.offset)


def _number(text: str, where: str) -> float:
    if not spelling.is_number(text):
        raise InputError(f"{where}: {text[:40]!r} is not a number, as the split's other values are")
    return float(text)
