"""The first rows of a text file, split into cells: all that is known when its form is decided."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from densepack._upstream.own_csv import csv
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.reading import streams
from densepack.reading.numbers import is_numeric
from densepack.reading.request import EmptyFile, Request

_SAMPLE_CHARS = 1 << 19
_SAMPLE_ROWS = 300
_LOOSE_SPACE = re.compile(r" (?!\d{3}\b)")  # A space that does not group thousands.
_DECIMAL_COMMA = re.compile(r" *[-+]?[\d.]+,\d+ *")
_SEPARATORS = ("\t", ";", ",", "|", " ")  # Among equals, the first wins.

csv.field_size_limit(streams.MAX_LINE)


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
    def used(self) -> list[str]:
        """The cells that hold something."""
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def is_comment(self) -> bool:
        """Whether it starts with a hash."""
        return self.cells[0].startswith("#")

    @cached_property
    def numbers(self) -> int:
        """How many cells hold a number or a word for a gap."""
        return sum(map(is_numeric, self.used))


@dataclass
class Sample:
    """The first rows that are not empty."""

    delimiter: str
    rows: list[Row]

    @cached_property
    def width(self) -> int:
        """The number of cells that most rows have."""
        widths = Counter(len(row.cells) for row in self.without_comments.rows)
        return max(widths.items(), key=lambda w: w[::-1])[0]

    @property
    def without_comments(self) -> "Sample":
        """The rows after any that start with a hash, unless they all do."""
        rows = list(itertools.dropwhile(lambda row: row.is_comment, self.rows))
        return Sample(self.delimiter, rows or self.rows)

    def below(self, row: Row) -> list[Row]:
        """Returns the rows that follow one."""
        return [other for other in self.rows if other.first_line > row.last_line]

    def may_be_title(self, row: Row) -> bool:
        """Whether a row could be a line of prose, rather than a header or data."""
        if row.is_comment and len(row.cells) != self.width:
            return True
        used = len(row.used)
        if row.numbers == used or row.numbers > max(1, used / 2):
            return False
        if len(row.cells) != self.width:
            return used <= 2 or abs(used - self.width) > 1
        return used <= 2 and used * 2 < self.width and not self._starts_like_others(row)

    def is_surely_title(self, row: Row) -> bool:
        """Whether a row cannot be data that was cut short, such as a label with one reading."""
        return self.may_be_title(row) and not row.numbers and not self._starts_like_others(row)

    def _starts_like_others(self, row: Row) -> bool:
        return sum(other.cells[0] == row.cells[0] for other in self.rows) > 1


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


def take(path: str, request: Request) -> Sample:
    """Reads the start of a file, split by the separator that makes the best table of it."""
    with streams.open_text(path, request) as file:
        text = streams.finish_line(file, file.read(_SAMPLE_CHARS), path)
        while text.count("\n") < 8 and (more := streams.finish_line(file, "", path)):
            text += more
        is_whole = not file.read(1)
    if "\0" in text:
        raise streams.wrong_encoding(path, request)

    if text.lstrip().startswith(("```", "~~~")):
        raise InputError(f"{path} is inside a Markdown fence; remove its first and last lines")
    comments = sum(1 for _ in itertools.takewhile(lambda line: line[:1] == "#", io.StringIO(text)))

    def sample(mark: str, rows: int) -> Sample:
        rows += comments
        try:
            return Sample(mark, list(itertools.islice(records(tidy(text, mark), mark), rows)))
        except csv.Error:
            raise InputError(f"{path} has a quote that is not closed") from None

    usual = request.known and request.known.delimiter
    if request.format.delimiter:
        mark = request.format.delimiter
    elif usual and _holds_names(sample(usual, 30), request):
        mark = usual
    else:
        marks = [mark for mark in _SEPARATORS if mark in text] or [","]
        tried = {mark: sample(mark, 30) for mark in marks}
        named = [mark for mark in marks if _holds_names(tried[mark], request)]
        mark = max(named or marks, key=lambda mark: _merit(tried[mark].without_comments))
        mark = usual if usual and not named and _merit(sample(usual, 30))[1] >= 0.5 else mark
    found = sample(mark, _SAMPLE_ROWS)
    if len(found.rows) < 2 and not is_whole:
        raise InputError(
            f"{path} starts with more than {_SAMPLE_CHARS:,} characters of empty rows, the limit"
        )
    if not found.rows:
        raise EmptyFile(f"{path} is empty")
    return found


def _holds_names(sample: Sample, request: Request) -> bool:
    """Whether a row has two of the requested names, or a wide file's one, among other cells."""
    names = {fold(name) for name in request.names if not name.isdecimal()}
    least = 1 if request.all_others else 2
    rows = (row for row in sample.rows[:10] if least > 1 or len(row.cells) == sample.width > 1)
    return any(len(names.intersection(map(fold, row.cells))) >= least for row in rows)


def _merit(sample: Sample) -> tuple[bool, float, bool, int]:
    """A good separator gives rows of one width whose cells are numbers, and splits the header."""
    if not sample.rows or sample.width == 1:
        return False, 0, False, 0
    even = [row for row in sample.rows if len(row.cells) == sample.width]
    cells = [cell for row in even[-5:] for cell in row.cells[:200]]
    clean = sum(is_numeric(cell) and not _LOOSE_SPACE.search(cell.strip()) for cell in cells)
    # A separator that leaves the first line whole has only found the inside of a list or a date.
    inside = len(sample.rows[0].cells) == 1 and any(
        set(cell) & set(',;\t["') and not _DECIMAL_COMMA.fullmatch(cell) for cell in cells
    )
    score = clean / len(cells) * len(even) / len(sample.rows)
    return not inside, round(score, 1), sample.rows[0] is even[0], len(even)
