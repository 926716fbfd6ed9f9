"""The first rows of a text file, split into cells: all that is known when its form is decided."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TextIO

from densepack import gaps
from densepack.columns import fold
from densepack.errors import InputError
from densepack.reading import streams
from densepack.reading.cells import NUMBER
from densepack.reading.request import Request

MAX_LINE = 1 << 22
_SAMPLE_CHARS = 1 << 19
_SAMPLE_ROWS = 300
_NUMERIC = re.compile(NUMBER)
_LOOSE_SPACE = re.compile(r" (?!\d{3}\b)")  # one that does not group thousands
_SEPARATORS = ("\t", ";", ",", "|", " ")  # among equals, the first wins

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass
class Row:
    """One record, and the lines that it takes, counted from 1."""

    cells: list[str]
    first_line: int
    last_line: int

    @cached_property
    def filled(self) -> int:
        """The number of cells up to the last one that holds something."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)

    @cached_property
    def numbers(self) -> int:
        """How many cells hold a number or a word for a gap."""
        return sum(is_numeric(cell) for cell in self.cells if cell.strip())


@dataclass
class Sample:
    """The first rows that are not empty."""

    delimiter: str
    rows: list[Row]

    @cached_property
    def width(self) -> int:
        """The number of cells that most rows have."""
        return max(Counter(len(row.cells) for row in self.rows).items(), key=lambda w: w[::-1])[0]

    def is_title(self, row: Row) -> bool:
        """Whether a row is a line of prose, rather than a header or data."""
        used = sum(bool(cell.strip()) for cell in row.cells)
        if row.numbers == used or row.numbers > max(1, used / 2):
            return False
        if len(row.cells) != self.width:
            return used <= 2 or abs(used - self.width) > 1
        # A title that a spreadsheet has padded looks like a label with no readings.
        recurs = sum(other.cells[0] == row.cells[0] for other in self.rows) > 1
        return used <= 2 and used * 2 < self.width and not recurs

    @cached_property
    def table(self) -> list[Row]:
        """The rows from the header on, or from the first data row if there is no header."""
        return list(itertools.dropwhile(self.is_title, self.rows)) or self.rows


def is_numeric(cell: str) -> bool:
    """Whether a cell is a gap or a number, with whichever decimal and thousands marks."""
    cell = fold(cell)
    return cell in gaps.WORDS or bool(
        _NUMERIC.fullmatch(re.sub("[,' \u00a0\u202f\u2212]", "", cell))
    )


def records(text: str, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """Splits text into rows, passing over the empty ones."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    for cells in reader:
        row, line = Row(cells, line, reader.line_num), reader.line_num + 1
        if row.filled:
            yield row


def tidy(text: str, delimiter: str) -> str:
    """Where runs of spaces separate the cells, returns the text with one space between cells."""
    if delimiter != " ":
        return text
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def finish_line(file: TextIO, text: str, path: str) -> str:
    """Reads on to the end of the line that `text` stops in."""
    text += file.readline(MAX_LINE + 1)
    if len(text) - text.rfind("\n", 0, -1) > MAX_LINE + 1:
        raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters, the limit")
    return text


def take(path: str, request: Request) -> Sample:
    """Reads the start of a file, split by the separator that makes the best table of it."""
    with streams.open_text(path, request) as file:
        text = finish_line(file, file.read(_SAMPLE_CHARS), path)
        while text.count("\n") < 8 and (more := finish_line(file, "", path)):
            text += more
    if "\0" in text:
        raise streams.wrong_encoding(path, request)
    if not text.strip():
        raise InputError(f"{path} is empty")

    def sample(mark: str, rows: int) -> Sample:
        return Sample(mark, list(itertools.islice(records(tidy(text, mark), mark), rows)))

    marks = request.format.delimiter or [mark for mark in _SEPARATORS if mark in text] or ","
    best = sample(max(marks, key=lambda mark: _merit(sample(mark, 30))), _SAMPLE_ROWS)
    if not best.rows:
        raise InputError(f"{path} holds only empty rows")
    return best


def _merit(sample: Sample) -> tuple[bool, float, float]:
    """A good separator gives rows of one width whose cells are numbers."""
    if not sample.rows or sample.width == 1:
        return False, 0, 0
    even = [row for row in sample.rows if len(row.cells) == sample.width]
    cells = [cell for row in even[-5:] for cell in row.cells[:200]]
    clean = sum(is_numeric(cell) and not _LOOSE_SPACE.search(cell.strip()) for cell in cells) / len(
        cells
    )
    return True, round(clean * len(even) / len(sample.rows), 1), len(even)
