"""Finds the rows of a text file that name its columns."""

import itertools
import re
from collections import Counter

from densepack.core.errors import InputError
from densepack.core.names import column_of, describe, fold
from densepack.core.spelling import is_number
from densepack.reading.heading import ROW_NAME, Heading, loosely
from densepack.reading.numbers import is_numeric
from densepack.reading.request import Request
from densepack.reading.text.sample import Row, Sample

LABEL_NAMES = ("label", "target", "class", "y", "outcome", "category")
_YEAR = r"(1[6-9]|2[01])\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
TIME_AS_A_NAME = re.compile(
    rf"(?i)([xy]|yr|year)?[ _]?{_YEAR}( \[yr\d{{4}}\])?"
    rf"|{_YEAR}([-/]|[- ]?[mqw])\d\d?|q\d[- ]?{_YEAR}|(\d\d?[- ])?{_MONTH}[- ]\d\d(\d\d)?"
    r"|\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}([ t][\d:]+)?"
)
_MOST_HEADER_ROWS = 10
_TELLING_WIDTH = 5  # A narrower row of data may well rise evenly by chance.
_CELLS_LOOKED_AT = 200


def find(path: str, sample: Sample, request: Request) -> list[Row]:
    """Returns the header's rows, which are none if the file has no header."""
    if request.format.header is False:
        return []
    row = _row_with_the_names(path, sample, request) or _row_unlike_data(path, sample, request)
    if not row:
        return []
    above = sample.rows[: sample.rows.index(row)][-1:]
    rows = [
        other for other in above if len(other.used) * 2 > sample.width >= max(3, other.filled)
    ] + [row]
    for following in sample.below(row)[: _MOST_HEADER_ROWS - 1]:
        if not _continues(rows, following, sample.below(following), request):
            break
        rows.append(following)
    return rows


def heading(rows: list[Row]) -> Heading:
    """Names each column by the header cell that is its alone, or else by all its cells joined."""
    if len(rows) == 1:
        first, *others = rows[0].cells
        return Heading([first.strip() or ROW_NAME, *others])
    width = max(len(row.cells) for row in rows)
    levels = [
        [cell.strip() for cell in row.cells] + [""] * (width - len(row.cells)) for row in rows
    ]
    joined = ["_".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    levels.sort(key=lambda level: -len(set(level) - {""}))
    counts = [Counter(level) for level in levels]
    names = [
        next((c for c, n in zip(cells, counts, strict=True) if c and n[c] == 1), together)
        for together, *cells in zip(joined, *levels, strict=True)
    ]
    return Heading(names, [*levels, joined])


def stands_out(header: Row, rows: list[Row]) -> bool:
    """Whether a later row that equals the header can only be the header again."""
    if header.numbers < header.filled - 1:
        return True
    return header.filled >= _TELLING_WIDTH and sum(map(_counts_up, rows[:40])) * 4 < len(rows[:40])


def gives_positions(request: Request) -> bool:
    """Whether every requested name could be a column's position."""
    return all(column_of(name).isdecimal() for name in request.required)


def _row_with_the_names(path: str, sample: Sample, request: Request) -> Row | None:
    wanted = {loosely(column_of(name)) for name in request.required}
    for row in sample.rows if wanted else ():
        cells = list(map(loosely, row.used))
        cells += (
            [ROW_NAME]
            if ROW_NAME in wanted and not row.cells[0].strip() and not row.numbers
            else []
        )
        # A row that holds nearly all the names is the header too. `locate` says what it lacks.
        if len(wanted.intersection(cells)) > 0.8 * len(wanted):
            if row.numbers < len(cells):
                return row
            if _could_be_ids(cells):
                places = list(map(int, cells))
                by_chance = (
                    len(cells) < 2 * _TELLING_WIDTH and max(map(int, wanted & {*cells})) < 10
                )
                if by_chance and places != sorted(places) and not request.format.header:
                    raise _question(path, row, request, "may be data, or names in another order")
                return row
        as_wide = len(row.cells) == sample.width or gives_positions(request)
        if as_wide and row.numbers * 2 > sample.width and not sample.may_be_title(row):
            break
    return None


def _row_unlike_data(path: str, sample: Sample, request: Request) -> Row | None:
    first, *below = list(itertools.dropwhile(sample.may_be_title, sample.rows)) or sample.rows
    if request.format.header:
        return first
    words = {fold(cell) for cell in first.used if not is_numeric(cell)}
    words -= {fold(cell) for row in below[:20] for cell in row.cells}
    if _is_wordy(first, below, request) or words.intersection(LABEL_NAMES):
        if request.required and gives_positions(request) and not request.positions:
            raise _question(path, first, request, "holds names, but the config gives positions")
        return first
    counts = first.filled >= _TELLING_WIDTH and _counts_up(first)
    counts &= not any(map(_counts_up, below[:1]))
    if _names_times(first) and not any(map(_names_times, below[:3])):
        return first
    if counts or _looks_like_ids(first, below):
        # Where the columns are not asked for by name, a header cannot be mistaken for another.
        if request.all_others or not request.required:
            return first
        raise _question(path, first, request, "is plainly unlike the rows below it")
    return None


def _continues(header: list[Row], row: Row, below: list[Row], request: Request) -> bool:
    """Whether a row under the header belongs to it: a second level of names, or their units."""
    if not below:
        return False
    top = header[0]
    if len(header) == 1 and len(set(top.used)) * 2 < len(top.used) and not top.numbers:
        pairs = list(zip(top.cells, row.cells, strict=False))[: top.filled]
        repeats = len(set(row.used)) * 2 <= len(row.used) + 2 or not row.numbers
        if len(set(pairs)) == len(pairs):
            return repeats
    if row.numbers or any(map(request.words.__contains__, map(fold, row.used))):
        return False
    cells = ((place, cell) for place, cell in enumerate(row.cells) if cell.strip())
    if len(header) > 1 and not any(any(above.cells[: row.filled]) for above in header):
        return True  # Here pandas gives the name of its index.
    recurs = any(other.cells[p : p + 1] == [cell] for p, cell in cells for other in below[:50])
    return len(row.used) * 2 >= len(top.used) and _is_wordy(row, below, request) and not recurs


def _question(path: str, row: Row, request: Request, reason: str) -> InputError:
    setting = f"{request.prefix}header"
    setting += " (data.header in a config)" if request.prefix == "--" else ""
    return InputError(
        f"{path}, line {row.first_line} ({describe([c.strip()[:20] for c in row.cells], 4)}) "
        f"{reason}; set {setting} to true if it is a header, or to false if it is data"
    )


def _is_wordy(first: Row, below: list[Row], request: Request) -> bool:
    """Whether a row has words over most of the columns that hold numbers further down."""
    below = [row for row in below[: 2 * _MOST_HEADER_ROWS] if row.numbers] or below

    def is_value(cell: str) -> bool:
        return is_numeric(cell.strip("[](){} ").replace(";", "")) or fold(cell) in request.words

    def over_values(place: int) -> bool:
        cells = [cell for row in below[:7] for cell in row.cells[place : place + 1]]
        return sum(bool(re.match(r"[-+\[({.]*\d", c)) or is_value(c) for c in cells) >= 0.7 * len(
            cells
        )

    cells = first.cells[:_CELLS_LOOKED_AT]
    tops = [cell for place, cell in enumerate(cells) if cell.strip() and over_values(place)]
    # A date, a time or a list is no name if the cells below it are spelled the same way.
    shapes = {_shape(cell) for row in below[:5] for cell in row.cells[:_CELLS_LOOKED_AT]}
    names = [cell for cell in tops if not is_value(cell) and _shape(cell) not in shapes]
    return len(names) * 2 > len(tops)


def _shape(cell: str) -> str:
    return re.sub(r"[-+.\d]+", "0", cell.strip())[:6]


def _counts_up(row: Row) -> bool:
    """Whether a row rises evenly, as `0,1,2,3` and `day,0,5,10` do."""
    cells = (cell.strip().replace(",", ".") for cell in row.cells[:_CELLS_LOOKED_AT])
    numbers = [(place, float(cell)) for place, cell in enumerate(cells) if is_number(cell)]
    steps: Counter[float] = Counter()
    for (i, a), (j, b) in itertools.pairwise(numbers):
        if b > a:  # A word between two numbers may stand beside the count, or replace one of it.
            steps.update({round(b - a, 6), round((b - a) / (j - i), 6)})
    return max(steps.values(), default=0) >= max(3, 0.7 * (min(row.filled, _CELLS_LOOKED_AT) - 1))


def _names_times(row: Row) -> bool:
    """Whether most of a row's last cells are different years or dates."""
    cells = row.used[-_CELLS_LOOKED_AT:]
    times = {cell for cell in cells if TIME_AS_A_NAME.fullmatch(cell)}
    return len(times) >= max(4, len(cells) / 2) and sum(map(is_number, cells)) <= len(times)


def _could_be_ids(cells: list[str]) -> bool:
    whole = all(re.fullmatch(r"[0-9]{1,18}", cell.strip()) for cell in cells)
    return whole and len(set(cells)) == len(cells)


def _looks_like_ids(first: Row, below: list[Row]) -> bool:
    """Whether a row is distinct whole numbers that lie far above those below it."""
    cells = first.cells[: min(first.filled, _CELLS_LOOKED_AT)]
    ids = [cell for cell in cells if _could_be_ids([cell])]
    if len(ids) < max(3, len(cells) - 2) or not _could_be_ids(ids):
        return False
    far = 0
    for index, cell in enumerate(cells):
        texts = [c.strip().replace(",", ".") for row in below for c in row.cells[index : index + 1]]
        values = [float(text) for text in texts if is_number(text)]
        if cell in ids and len(values) >= 2:
            far += float(cell) > 20 * max(1, *map(abs, values))
    return far > 0.8 * len(ids)
