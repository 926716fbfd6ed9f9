"""The form of one text file: where its rows begin, how wide they are and what they are called."""

import itertools
import re
from dataclasses import dataclass

from densepack.artifacts.ingest import Positions
from densepack.core.errors import InputError
from densepack.core.names import column_of, describe, fold
from densepack.reading.heading import ROW_NAME, Heading
from densepack.reading.numbers import is_numeric
from densepack.reading.request import EmptyFile, Request
from densepack.reading.text import header
from densepack.reading.text.sample import Row, Sample

ID_NAME = re.compile(r"(?i)(.*[ _.-])?(id|date|time|timestamp|datetime|day|index)|unnamed: \d+")
_DATE = re.compile(r" *\d{1,4}([-/.])\d\d?\1\d")
_NOTE = re.compile(r" *#|.*[^\d ] *[|=]|.*[^\d ]: ")  # As in `zone|north` or `exported: May`.


@dataclass(frozen=True)
class Dialect:
    """All that is needed to split any part of a text file into the requested columns."""

    delimiter: str
    skip_lines: int  # The title and the header.
    headers: tuple[tuple[str, ...], ...]  # Rows that are skipped wherever they come again.
    index: dict[str, int]
    width: int  # The cells that a row must have.
    padded_width: int  # The cells that rows do have, with a spreadsheet's trailing empty ones.
    open_width: int  # The cells that a row may fill. An unnamed column may hold notes.

    def fits(self, row: Row) -> bool:
        """Whether a row is neither short nor long. Padding must not make up for a lost cell."""
        cut_short = len(row.cells) < self.padded_width and row.filled < self.width
        return not cut_short and row.filled <= self.open_width

    def is_header(self, row: Row) -> bool:
        """Whether a row repeats the header, as it does where files were joined end to end."""
        first = fold(row.cells[0].lstrip("\ufeff"))
        return any(
            first == names[0] and tuple(map(fold, row.cells[1 : len(names)])) == names[1:]
            for names in self.headers
        )


class Outline:
    """A text file's first rows, divided into title, header and data."""

    def __init__(self, path: str, sample: Sample, request: Request) -> None:
        self.path, self.delimiter = path, sample.delimiter
        self.header = header.find(path, sample, request)
        if self.header:
            self.rows = sample.below(self.header[-1])
        else:
            self.rows = list(itertools.dropwhile(sample.is_surely_title, sample.rows))
        # It takes other rows to tell a title with separators from a label with no readings.
        padded_title = not self.header and len(sample.rows[0].cells) == sample.width > 1
        if padded_title and len(self.rows) < min(2, len(sample.rows)):
            raise InputError(
                f"{path} starts with a line that may be a title, or a row with no reading; "
                "give the file a header, or remove the line"
            )
        if not self.rows:
            raise EmptyFile(f"{path} holds a header and no rows")
        self.padded = Sample(sample.delimiter, self.rows).width
        even = [row for row in self.rows if len(row.cells) == self.padded]
        # Columns that are empty throughout may be gaps, or a spreadsheet's padding.
        self.widths = range(max(row.filled for row in even), self.padded + 1)
        _refuse_several_kinds(path, sample.rows, even)

        self._above = [row for row in sample.rows if row.last_line < self.rows[0].first_line]
        titles = [str(row.first_line) for row in self._above if row not in self.header]
        self.notes = [f"line {describe(titles)} was skipped as a title"] if titles else []
        if self.header[1:]:
            lines = describe([str(row.first_line) for row in self.header])
            self.notes.append(f"lines {lines} were read as the header")
        self.heading = self._by_position()
        if self.header and not self._names_are_positions(request):
            self.heading = header.heading(self.header)
            if self._has_row_names():
                self.heading = Heading([ROW_NAME, *self.heading.names])
                self.notes.append(f"the header is one name short, so column 0 is {ROW_NAME}")
            beyond = [name for name in self.heading.names[self.padded :] if name]
            if beyond and not self.header[1:] and all(map(_NOTE.match, beyond)):
                self.heading = Heading(self.heading.names[: self.padded])
                self.notes.append(f"{describe(beyond)} in the header was skipped as a note")

    def dialect(self, request: Request, like: Positions | None) -> Dialect:
        """Finds the requested columns. `like` places those of a file that has no header."""
        if self.header or not like:
            if not self.header and not header.gives_positions(request):
                names = describe([name for name in request.required if not name.isdecimal()])
                raise InputError(
                    f"{self.path} has no header row that holds {names}; name columns by position"
                )
            index = self.heading.locate(request, self.path)
        else:
            index = self._as_in_training(request, like)
        width = open_width = self.padded
        if self.header:
            named = max(place for place, name in enumerate(self.heading.names, 1) if name)
            width = max([named, *(place + 1 for place in index.values())])
            filled = sorted(row.filled for row in self.rows)
            often_filled = filled[len(filled) * 3 // 4 - (len(filled) > 1)]
            open_width = max(width, min(often_filled, len(self.heading.names)))
        repeats = (
            self.header if self.header and header.stands_out(self.header[0], self.rows) else []
        )
        return Dialect(
            delimiter=self.delimiter,
            skip_lines=self._above[-1].last_line if self._above else 0,
            headers=tuple(tuple(map(fold, row.cells[: row.filled])) for row in repeats),
            index=index,
            width=width,
            padded_width=max(self.padded, width),
            open_width=open_width,
        )

    def _by_position(self) -> Heading:
        return Heading(map(str, range(self.padded)))

    def _names_are_positions(self, request: Request) -> bool:
        """With `header: true`, numbers that the header does not hold stand for positions."""
        if not (request.format.header and request.numbers and header.gives_positions(request)):
            return False
        return not any(map(header.heading(self.header).find, request.numbers))

    def _has_row_names(self) -> bool:
        """R's `write.table` gives the first column no name, and not even a separator."""
        names = self.heading.names
        if self.widths != range(len(names) + 1, len(names) + 2):
            return False
        firsts = [row.cells[0].strip() for row in self.rows]
        numbered = [int(cell) for cell in firsts if re.fullmatch("[0-9]{1,9}", cell)]
        counts = len(numbered) == len(firsts) and numbered == sorted(numbered)
        if ID_NAME.fullmatch(names[0]):  # Unless it names the dates that follow some row numbers.
            seconds = [cell for row in self.rows for cell in row.cells[1:2]]
            is_date = re.search("(?i)date|time", names[0]) and all(map(_DATE.match, seconds))
            return bool(is_date) and counts
        return len(set(firsts)) == len(firsts) > 1 and (counts or not any(map(is_numeric, firsts)))

    def _as_in_training(self, request: Request, training: Positions) -> dict[str, int]:
        def column(name: str) -> str:
            return name if name in training.index else column_of(name)

        needed = list(dict.fromkeys(map(column, request.required)))
        whole = training.width in self.widths and training.index.keys() >= set(needed)
        if whole and len(needed) in self.widths and training.width != len(needed):
            raise InputError(
                f"{self.path} has no header and ends in an empty column, so it is unclear whether "
                "it holds the label; add a header row"
            )
        if whole:
            return {n: training.index[n] for n in map(column, request.names) if n in training.index}
        if len(needed) in self.widths:
            needed.sort(key=lambda name: training.index.get(name, 0))
            return {name: index for index, name in enumerate(needed)}
        like = f", or {training.width} like the training file" if training.index else ""
        raise InputError(
            f"{self.path} has no header and {self.padded} columns; "
            f"it needs the {len(needed)} feature columns{like}"
        )


def _refuse_several_kinds(path: str, rows: list[Row], usual: list[Row]) -> None:
    """Some exports start each row with a code for its kind, and give each kind its own width."""
    code = usual[0].cells[0].strip()
    if len(usual) < 2 or any(row.cells[0].strip() != code for row in usual):
        return
    kinds = {row.cells[0].strip() for row in rows if row.filled * 2 < usual[0].filled}
    if len(others := sorted(kind for kind in kinds - {code} if len(kind) == len(code))) > 1:
        raise InputError(
            f"{path} holds rows of several kinds: most start with {code!r}, and shorter ones with "
            f"{describe(others)}; save the rows of one kind in a file of their own"
        )
