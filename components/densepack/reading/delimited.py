"""CSV, TSV and their kin, read in blocks by Arrow."""

import csv
import io
import itertools
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from densepack import files, gaps
from densepack.columns import fold
from densepack.reading import cells, sample, streams
from densepack.reading.dialect import Dialect, decide
from densepack.reading.request import MAX_PROBLEMS, Batch, Request
from densepack.reading.sample import MAX_LINE, Row

PIECE_BYTES = 1 << 25
BLOCK_CHARS = 1 << 24
_MAX_PIECES = 1024


def pieces(path: str, size: int, request: Request) -> list["TextPiece"]:
    """Cuts a file where rows begin. A compressed or re-encoded file can only be read whole."""
    whole = TextPiece(path, request, decide(path, sample.take(path, request), request))
    if (
        size <= PIECE_BYTES
        or streams.is_gzipped(path)
        or not streams.is_utf8(request.format.encoding)
    ):
        return [whole]
    step = max(PIECE_BYTES, size // _MAX_PIECES)
    cuts = {0, size}
    with files.reader(path) as file:
        for offset in range(step, size, step):
            file.seek(offset)
            if not file.readline(MAX_LINE).endswith(b"\n"):
                continue
            for _ in range(20):
                start, line = file.tell(), file.readline(MAX_LINE)
                if _is_whole_row(line.decode(errors="replace"), whole.dialect):
                    cuts.add(start)
                    break
    return [replace(whole, span=span) for span in itertools.pairwise(sorted(cuts))]


def _is_whole_row(line: str, dialect: Dialect) -> bool:
    """Whether a line is a row by itself, and so no part of a quoted cell with line breaks."""
    mark = re.escape(dialect.delimiter)
    line = sample.tidy(line.rstrip("\r\n"), dialect.delimiter)
    bare = re.sub(rf'(^|{mark}) *"[^"]*(?:""[^"]*)*"(?={mark}|$)', r"\1", line)
    return '"' not in bare and bare.count(dialect.delimiter) + 1 == dialect.padded_width


@dataclass(frozen=True)
class TextPiece:
    """A whole text file, or a span of whole rows."""

    path: str
    request: Request
    dialect: Dialect
    span: streams.Span | None = None

    def batches(self) -> Iterator[Batch]:
        """Yields the rows, a block at a time."""
        line = 0 if self.span and self.span[0] else self.dialect.skip_lines
        with streams.open_text(self.path, self.request, self.span) as file:
            for _ in range(line):
                file.readline()
            while block := self._next_block(file):
                text = sample.tidy(block, self.dialect.delimiter)
                packed, empty_rows = _without_empty_rows(text, self.dialect.delimiter)
                batch = self._parse_quickly(packed) or self._parse_carefully(text, line)
                yield replace(batch, empty_rows=empty_rows)
                line += block.count("\n")

    def _next_block(self, file: TextIO) -> str:
        """Reads about a block of text, and on until no quoted cell is open."""
        parts = [sample.finish_line(file, file.read(BLOCK_CHARS), self.path)]
        quotes, extra = parts[0].count('"'), 0
        while quotes % 2 and (line := sample.finish_line(file, "", self.path)):
            parts.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
            if _is_whole_row(line, self.dialect) or extra > MAX_LINE:
                break  # the odd quote opened nothing, as in 5" disk
        return "".join(parts)

    def _parse_quickly(self, text: str) -> Batch | None:
        """Parses with no Python for a cell or a row; returns None if anything is amiss."""
        dialect, request = self.dialect, self.request
        if ' "' in text and re.search(f'{re.escape(dialect.delimiter)} +"', text):
            return None  # Arrow would keep quotes that follow a space as part of the cell
        types = {str(i): pa.null() for i in range(dialect.open_width, dialect.padded_width)}
        for name, index in dialect.index.items():
            types[str(index)] = pa.string() if name in request.texts else pa.float64()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(dialect.padded_width))),
                    block_size=BLOCK_CHARS // 2 + MAX_LINE // 4,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter, newlines_in_values='"' in text
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=_spellings(request.gap_words),
                    decimal_point=dialect.decimal or ".",
                ),
            )
            if '"' in text and table.num_rows < text.strip("\n").count("\n") + 1:
                # Arrow lets a quote that is never closed swallow the rows below it.
                for _ in csv.reader(io.StringIO(text), delimiter=dialect.delimiter, strict=True):
                    pass
        except (pa.ArrowInvalid, csv.Error):
            return None
        columns = {name: table[str(index)] for name, index in dialect.index.items()}
        batch = cells.to_batch(columns, request, dialect.decimal, str)
        return None if batch.problems or self._may_repeat_header(batch) else batch

    def _may_repeat_header(self, batch: Batch) -> bool:
        """Files joined end to end repeat their header, and one of digits would pass for data."""
        names = self.request.numbers[:10]
        if not self.dialect.header or not all(map(str.isdecimal, names)):
            return False
        return bool((batch.numbers[:, : len(names)] == list(map(float, names))).all(axis=1).any())

    def _parse_carefully(self, text: str, lines_before: int) -> Batch:
        """Parses row by row, so that odd spellings are read and each fault has its line."""
        dialect = self.dialect

        def place(line: int) -> str:
            return f"{self.path}, line {self._lines_before_span + lines_before + line}"

        rows: list[Row] = []
        problems, line = [], 0
        try:
            for row in sample.records(text, dialect.delimiter, strict=True):
                line = row.last_line
                if not dialect.fits(row):
                    found = f"{row.filled} cells where {dialect.width} are expected"
                    problems.append((row.first_line, found))
                elif not self._is_header(row):
                    rows.append(row)
        except csv.Error:
            problems.append((line + 1, "a quote is not closed, or text follows its end"))
        columns = {
            name: pa.array([row.cells[index] for row in rows], pa.string())
            for name, index in dialect.index.items()
        }
        batch = cells.to_batch(
            columns, self.request, dialect.decimal, lambda row: place(rows[row].first_line)
        )
        batch.problems[:0] = [f"{place(at)}: {found}" for at, found in problems[:MAX_PROBLEMS]]
        return batch

    def _is_header(self, row: Row) -> bool:
        header = self.dialect.header
        cells = (fold(cell.lstrip("\ufeff")) for cell in row.cells)
        return bool(header) and all(map(operator.eq, header, cells))

    @cached_property
    def _lines_before_span(self) -> int:
        if not self.span or not self.span[0]:
            return 0
        with streams.open_text(self.path, self.request, (0, self.span[0])) as file:
            return sum(chunk.count("\n") for chunk in iter(lambda: file.read(BLOCK_CHARS), ""))


def _without_empty_rows(text: str, delimiter: str) -> tuple[str, int]:
    """Returns the other lines, and how many of those dropped held separators."""
    empty = re.compile(rf'\n(?:[ \t{re.escape(delimiter)}]|"")*(?=\n)')
    text = f"\n{text}\n"
    dropped = empty.findall(text)
    kept = text if dropped == ["\n"] else empty.sub("", text)
    return kept, sum(delimiter in row for row in dropped)


def _spellings(more_words: tuple[str, ...]) -> list[str]:
    """Returns the usual ways to type each word for a gap. Rarer ones take the careful parser."""
    words = {case(word) for word in gaps.WORDS for case in (str, str.upper, str.title)}
    words |= {"NaN", *more_words}
    return [padding.format(word) for word in words for padding in ("{}", " {}", "{} ", " {} ")]
