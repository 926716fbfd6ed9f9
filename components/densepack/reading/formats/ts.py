"""The `.ts` form of sktime and the UEA archive. It has columns `dim_0`, ... and `label`."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from densepack.core.errors import InputError
from densepack.core.names import list_item
from densepack.reading import streams
from densepack.reading.cells import Converter
from densepack.reading.formats.base import Table
from densepack.reading.heading import Heading
from densepack.reading.request import BATCH_CELLS, Batch, EmptyFile, Request

_TAG = re.compile(rb"(?im)^(\xef\xbb\xbf)?[ \t]*@(problemname|univariate|classlabel|relation)\s")
_MOST_OTHER_LINES = 100_000


class TsTable(Table):
    """Tags, and then a line for each row: its channels and its label, with colons between them."""

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        tags: dict[str, str] = {}
        self._rows = [cells for _, cells in itertools.islice(_rows(path, request, tags), 50)]
        if tags.get("@timestamps") == "true":
            raise InputError(f"{path} has time stamps; save it as a CSV, and use data.series")
        if not self._rows:
            raise EmptyFile(f"{path} holds no rows")
        labels = ["label"] if "true" in (tags.get("@classlabel"), tags.get("@targetlabel")) else []
        channels = range(len(self._rows[0]) - len(labels))
        self.heading = Heading([*(f"dim_{number}" for number in channels), *labels])
        self._is_ragged = tags.get("@equallength") == "false"
        if self._is_ragged:
            cells = (cell for _, row in _rows(path, request, {}) for cell in row[: len(channels)])
            longest = 1 + max(cell.count(",") for cell in cells)
            for row in self._rows:
                row[: len(channels)] = (_padded(cell, longest) for cell in row[: len(channels)])
            self.notes = ["its rows differ in length, so the shorter ones end in gaps"]

    @staticmethod
    def recognises(start: bytes) -> bool:
        return bool(_TAG.search(start))

    def preview(self, column: int) -> list[str]:
        return [cell for cells in self._rows for cell in cells[column : column + 1]]

    def ranges(self, request: Request) -> list["TsLines"]:
        index = self.heading.locate(request, self.path)
        return [TsLines(self.path, index, len(self.heading.names), self._is_ragged)]


@dataclass(frozen=True)
class TsLines:
    """A whole file."""

    path: str
    index: dict[str, int]
    width: int
    is_ragged: bool

    def batches(self, convert: Converter) -> Iterator[Batch]:
        rows = _rows(self.path, convert.request, {})
        size = max(1, BATCH_CELLS // len(convert.request.names))
        items = sorted(filter(None, map(list_item, convert.request.numbers)))
        lengths = {name: place + 1 for name, place in items if self.is_ragged}
        while chunk := list(itertools.islice(rows, size)):
            for line, cells in chunk:
                if len(cells) != self.width:
                    found = f"{len(cells)} parts where {self.width} are expected"
                    raise InputError(f"{self.path}, line {line}: {found}")
            columns = {
                name: pa.array([_padded(row[place], lengths.get(name, 0)) for _, row in chunk])
                for name, place in self.index.items()
            }
            yield convert(columns, len(chunk), partial(self._place, [line for line, _ in chunk]))

    def _place(self, lines: list[int], row: int) -> str:
        return f"{self.path}, line {lines[row]}"


def _padded(cell: str, length: int) -> str:
    return cell + ",?" * (length - 1 - cell.count(","))


def _rows(path: str, request: Request, tags: dict[str, str]) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's line and cells, and collects the tags on the way."""
    for number, line in lines_of(path, request):
        if line.startswith("@"):
            tag, value, *_ = [*line.lower().split(), ""]
            tags[tag] = value
            if tag == "@relation":
                raise InputError(f"{path} is an ARFF file; use its .ts or CSV form")
        else:
            yield number, line.split(":")


def lines_of(path: str, request: Request) -> Iterator[tuple[int, str]]:
    """Yields the lines that are neither empty nor comments, after their numbers."""
    with streams.open_text(path, request) as file:
        rows = 0
        for number, line in enumerate(iter(lambda: streams.finish_line(file, "", path), ""), 1):
            if number - 2 * rows > _MOST_OTHER_LINES:
                raise InputError(f"{path} has over {_MOST_OTHER_LINES:,} empty lines, the limit")
            if (line := line.strip()) and line[0] not in "#%":
                rows += line[0] != "@"
                yield number, line
