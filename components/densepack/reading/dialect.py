"""Decides how a text file is to be read: its header, its columns' places and its decimal mark."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from densepack.columns import describe, fold
from densepack.errors import InputError
from densepack.labels import is_number
from densepack.reading.request import Positions, Request
from densepack.reading.sample import Row, Sample, is_numeric

_TELLING_WIDTH = 5  # a narrower row of data may well rise evenly by chance


@dataclass(frozen=True)
class Dialect:
    """The form of one text file."""

    delimiter: str
    decimal: str | None  # None where nothing shows it: a point, and no grouping of thousands
    skip_lines: int  # the title and the header
    header: tuple[str, ...]  # empty if there is none, or if a row like it would be data
    index: dict[str, int]
    width: int  # cells that a row must have; any after them must be empty
    padded_width: int  # cells that rows do have, with a spreadsheet's trailing empty ones
    open_width: int  # cells that a row may fill: an unnamed column under a header may hold notes

    def fits(self, row: Row) -> bool:
        """Whether a row is neither short nor long. Padding must not make up for a lost cell."""
        cut_short = len(row.cells) < self.padded_width and row.filled < self.width
        return not cut_short and row.filled <= self.open_width

    @property
    def positions(self) -> Positions:
        """What a later file with no header is measured against."""
        return Positions(width=self.width, index=self.index)


def decide(path: str, sample: Sample, request: Request) -> Dialect:
    """Returns the file's dialect, or raises where the file leaves it open."""
    header = _find_header(path, sample, request)
    rows = (
        [row for row in sample.rows if row.first_line > header.last_line]
        if header
        else sample.table
    )
    if not rows:
        raise InputError(f"{path} holds a header and no rows")
    padded = Sample(sample.delimiter, rows).width
    if header and not _names_are_positions(header, request):
        index = request.locate(header.cells, path)
    else:
        index = _by_position(path, rows, padded, request)
    width = open_width = padded
    if header:
        width = max(header.filled, *(i + 1 for i in index.values()))
        often_filled = sorted(row.filled for row in rows)[len(rows) * 3 // 4 - (len(rows) > 1)]
        open_width = max(width, min(often_filled, len(header.cells)))
    above = [row for row in sample.rows if row.last_line < rows[0].first_line]
    return Dialect(
        delimiter=sample.delimiter,
        decimal=request.format.decimal or _decimal(path, rows, index, sample.delimiter, request),
        skip_lines=above[-1].last_line if above else 0,
        header=tuple(map(fold, header.cells[:width]))
        if header and _stands_out(header, rows)
        else (),
        index=index,
        width=width,
        padded_width=max(padded, width),
        open_width=open_width,
    )


def _stands_out(header: Row, rows: list[Row]) -> bool:
    """Whether a later row that equals the header can only be the header again."""
    if header.numbers < header.filled - 1:
        return True
    return header.filled >= _TELLING_WIDTH and sum(map(_counts_up, rows)) * 4 < len(rows)


def _find_header(path: str, sample: Sample, request: Request) -> Row | None:
    if request.format.header is False:
        return None
    wanted = set(map(fold, request.required))
    for row in sample.rows:
        cells = [fold(cell) for cell in row.cells if cell.strip()]
        numeric = row.numbers == len(cells)
        # A row that holds nearly all the names is the header too; `locate` says what it lacks.
        held = len(wanted.intersection(cells)) / len(wanted)
        if held > 0.8 and (not numeric or _could_be_ids(cells)):
            return row
        if row.numbers * 2 > sample.width and not sample.is_title(row):
            break
    first, *below = sample.table
    if request.format.header:
        return first
    if is_wordy(first, below):
        if _all_digits(request) and not request.positions:
            raise ask_for_header(
                path, first, request, "holds names, but the config gives positions"
            )
        return first
    if looks_like_ids(first, below):
        raise ask_for_header(path, first, request)
    return None


def ask_for_header(
    path: str, row: Row, request: Request, reason: str = "is plainly unlike the rows below it"
) -> InputError:
    """The error for a first row that may or may not be a header."""
    setting = "data.header" if request.prefix == "data." else "--header (data.header in a config)"
    return InputError(
        f"{path}, line {row.first_line} ({describe([c.strip()[:20] for c in row.cells], 4)}) "
        f"{reason}; set {setting} to true if it is a header, or to false if it is data"
    )


def is_wordy(first: Row, below: list[Row]) -> bool:
    """Whether a row has words over most of the columns that hold numbers further down."""
    numeric = [
        cell
        for index, cell in enumerate(first.cells[:200])
        if cell.strip() and all(is_numeric(c) for row in below[:5] for c in row.cells[index:][:1])
    ]
    return sum(not is_numeric(cell) for cell in numeric) * 2 > len(numeric)


def counts_columns(first: Row, below: list[Row]) -> bool:
    """Whether a row rises evenly, as `0,1,2,3` or `day,0,5,10` does, and the next does not."""
    return _counts_up(first) and not any(map(_counts_up, below[:1]))


def _counts_up(row: Row) -> bool:
    cells = (cell.strip().replace(",", ".") for cell in row.cells[:200])
    numbers = [(place, float(cell)) for place, cell in enumerate(cells) if is_number(cell)]
    steps: Counter[float] = Counter()
    for (i, a), (j, b) in itertools.pairwise(numbers):
        if b > a:  # a word between two numbers may stand beside the count, or replace one of it
            steps.update({round(b - a, 6), round((b - a) / (j - i), 6)})
    return max(steps.values(), default=0) >= max(3, 0.7 * (min(row.filled, 200) - 1))


def _could_be_ids(cells: list[str]) -> bool:
    return all(cell.strip().isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def looks_like_ids(first: Row, below: list[Row]) -> bool:
    """Whether a row counts the columns, or is distinct whole numbers far above those below."""
    cells = first.cells[: min(first.filled, 200)]
    if len(cells) >= _TELLING_WIDTH and counts_columns(first, below):
        return True
    ids = [cell for cell in cells if cell.strip().isdecimal()]
    if len(ids) < max(3, len(cells) - 2) or not _could_be_ids(ids):
        return False
    far = 0
    for index, cell in enumerate(cells):
        texts = [c.strip().replace(",", ".") for row in below for c in row.cells[index : index + 1]]
        values = [float(text) for text in texts if re.fullmatch(r"-?\d+\.?\d*", text)]
        if cell in ids and len(values) >= 2:
            far += float(cell) > 20 * max(1, *map(abs, values))
    return far > 0.8 * len(ids)


def _all_digits(request: Request) -> bool:
    return all(name.isdecimal() for name in request.required)


def _names_are_positions(header: Row, request: Request) -> bool:
    """With `header: true`, numbers that the header does not hold stand for positions."""
    if not request.format.header or not _all_digits(request):
        return False
    return set(map(fold, header.cells)).isdisjoint(request.numbers)


def _by_position(path: str, rows: list[Row], width: int, request: Request) -> dict[str, int]:
    if request.positions:
        return _as_in_training(path, rows, width, request, request.positions)
    if not _all_digits(request):
        names = describe([name for name in request.required if not name.isdecimal()])
        raise InputError(f"{path} has no header row that holds {names}; name columns by position")
    return request.locate([str(index) for index in range(width)], path)


def _as_in_training(
    path: str, rows: list[Row], width: int, request: Request, training: Positions
) -> dict[str, int]:
    # Columns that are empty throughout may be gaps, or a spreadsheet's padding.
    widths = range(max(row.filled for row in rows), width + 1)
    features = len(request.numbers)
    if training.width in widths and features in widths and training.width != features:
        raise InputError(
            f"{path} has no header and ends in an empty column, so it is unclear whether it "
            "holds the label; add a header row"
        )
    if training.width in widths and training.index:
        return {name: training.index[name] for name in request.numbers + request.texts}
    if features in widths:
        ordered = sorted(request.numbers, key=lambda name: training.index.get(name, 0))
        return {name: index for index, name in enumerate(ordered)}
    like = f", or {training.width} like the training file" if training.index else ""
    raise InputError(
        f"{path} has no header and {width} columns; it needs the {features} feature columns{like}"
    )


def _decimal(
    path: str, rows: list[Row], index: dict[str, int], delimiter: str, request: Request
) -> str | None:
    slots = [index[name] for name in request.numbers]
    cells = "\n".join(row.cells[i].strip() for row in rows for i in slots if i < len(row.cells))
    marked = re.findall(r"(?m)^[-+]?[\d.,' ]*[.,]\d+(?:[eE][-+]?\d+)?$", cells)
    grouped = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
    certain = [
        re.findall("[.,]", cell)[-1] for cell in marked[:5000] if not grouped.fullmatch(cell)
    ]
    if certain:
        return max(".,", key=certain.count)
    if doubtful := [cell for cell in marked if "," in cell or delimiter == ";"]:
        raise InputError(
            f"{path}: {doubtful[0]!r} could be a fraction or thousands; "
            f"set {request.prefix}decimal to the file's decimal mark"
        )
    return None
