"""The `.tsf` form of the Monash forecasting archive, read as a line for each reading.

Its columns are the file's attributes other than the start, and then `time` and `value`.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa

from densepack.core import clock, frequencies
from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.reading.cells import Converter
from densepack.reading.formats.base import PREVIEW_ROWS, Table
from densepack.reading.formats.ts import lines_of
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, EmptyFile, Request

_TAG = re.compile(rb"(?im)^[ \t]*@(frequency|horizon|equallength|attribute series_name)\s")
_EVERY = {"yearly": "1y", "quarterly": "1q", "monthly": "1mo", "weekly": "1w", "daily": "1d"}
_EVERY |= {"hourly": "1h", "half_hourly": "30min", "minutely": "1min"}

_Series = tuple[int, list[np.ndarray]]  # A line's number, and its columns of text.


class TsfTable(Table):
    """Tags, and then a line for each series: its attributes and its readings, between colons."""

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        tags = itertools.takewhile(lambda line: line[1][0] == "@", lines_of(path, request))
        words = [[*line.split(), "", ""] for _, line in tags]
        kinds = {name: kind.lower() for tag, name, kind, *_ in words if tag.lower() == "@attribute"}
        every = next((w[1].lower() for w in words if w[0].lower() == "@frequency"), "")
        horizons = (w[1] for w in words if w[0].lower() == "@horizon" and w[1].isdecimal())
        self.horizon = next(map(int, horizons), None)
        start = next((n for n, kind in enumerate(kinds.values()) if kind == "date"), None)
        every = "1step" if start is None else _EVERY.get(every, every.replace("_", ""))
        try:
            self._lines = _Lines(path, len(kinds), start, frequencies.named(every), {})
        except InputError:
            raise InputError(f"{path} has no @frequency that is known, such as monthly") from None
        names = [name for place, name in enumerate(kinds) if place != start]
        self.heading = Heading([*names, "time", "value"])
        self._first = list(itertools.islice(self._lines.series(request), 5))
        if not self._first:
            raise EmptyFile(f"{path} holds no series")

    @staticmethod
    def recognises(start: bytes) -> bool:
        return bool(_TAG.search(start) and re.search(rb"(?im)^[ \t]*@attribute\s", start))

    def preview(self, column: int) -> list[str]:
        return [cell for _, columns in self._first for cell in columns[column][: PREVIEW_ROWS // 5]]

    def ranges(self, request: Request) -> list["_Lines"]:
        return [replace(self._lines, index=self.heading.locate(request, self.path))]


@dataclass(frozen=True)
class _Lines:
    path: str
    attributes: int
    start: int | None  # Which of them is the first time.
    frequency: Frequency
    index: dict[str, int]

    def batches(self, convert: Converter) -> Iterator[Batch]:
        waiting, size = list[_Series](), 0
        for series in itertools.chain(self.series(convert.request), [None]):
            if series:
                waiting.append(series)
                size += len(series[1][0])
            if waiting and (not series or size * len(self.index) >= BATCH_CELLS):
                lines = np.concatenate([np.full(len(cells[0]), line) for line, cells in waiting])
                columns = {
                    name: pa.array(
                        np.concatenate([cells[place] for _, cells in waiting]), pa.string()
                    )
                    for name, place in self.index.items()
                }
                yield convert(columns, size, partial(self._place, lines))
                waiting, size = [], 0

    def series(self, request: Request) -> Iterator[_Series]:
        """Yields each line of data."""
        for number, line in lines_of(self.path, request):
            if line[0] == "@":
                continue
            *attributes, readings = line.split(":")
            values = np.array(readings.split(","), object)
            try:
                if len(attributes) != self.attributes:
                    raise ValueError(
                        f"{len(attributes)} attributes where {self.attributes} are due"
                    )
                start = None if self.start is None else attributes.pop(self.start)
                times = self._times(start, np.arange(len(values)))
            except ValueError as fault:
                raise InputError(f"{self.path}, line {number}: {fault}") from None
            yield (
                number,
                [*(np.full(len(values), text, object) for text in attributes), times, values],
            )

    def _times(self, start: str | None, steps: np.ndarray) -> np.ndarray:
        if start is None:
            return (steps + 1).astype(str).astype(object)
        first = np.datetime64(datetime.strptime(start, "%Y-%m-%d %H-%M-%S"), "ms").astype(np.int64)
        return clock.iso(self.frequency.after(first, steps))

    def _place(self, lines: np.ndarray, row: int) -> str:
        return f"{self.path}, line {lines[row]}"
