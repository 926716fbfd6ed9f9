"""A workbook's sheet as the text of a CSV file, so that its title and header are found alike."""

import contextlib
import functools
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from densepack._upstream.own_csv import csv
from densepack.core import files
from densepack.core.errors import InputError
from densepack.core.names import describe, fold
from densepack.reading.request import Request

MAX_BYTES = 200_000_000  # Of the unpacked workbook. That is about five million cells.
_MAX_CELLS = 20_000_000  # With the empty ones before and between the others.
_DAY_ZERO = {date(1900, 1, 1): datetime(1899, 12, 31), date(1904, 1, 2): datetime(1904, 1, 1)}


def recognises(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a zip archive, as a workbook is."""
    return start.startswith(b"PK\x03\x04")


def as_text(path: str, request: Request) -> str:
    """Returns a line for each row, with the separator and the decimal mark that are expected."""
    form, known = request.format, request.known
    delimiter = form.delimiter or (known.delimiter if known else ",")
    decimal = form.decimal or (known and known.delimiter == delimiter and known.decimal) or "."
    status = files.status(path)
    return _converted(path, status and status.revision, form.sheet, delimiter, decimal)


@functools.lru_cache(1)
def _converted(path: str, revision: object, sheet: str | None, delimiter: str, decimal: str) -> str:
    rows, cells = list[list[str]](), 0
    with _opened(path) as book:
        for row in _chosen(book, sheet, path).iter_rows():
            if (cells := cells + len(row) + 1) > _MAX_CELLS:
                raise InputError(f"{path} has over {_MAX_CELLS:,} cells, the limit; save it as CSV")
            rows.append([_spelled(cell, decimal) for cell in row])
            while rows[-1] and not rows[-1][-1]:
                rows[-1].pop()
    if (width := max(map(len, rows), default=0)) * len(rows) > _MAX_CELLS:
        raise InputError(f"{path} spans over {_MAX_CELLS:,} cells, the limit; save it as CSV")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows(row and row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    import openpyxl  # It takes a while to load, and few files need it.

    with files.reader(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and charts.
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_BYTES:,} bytes, the limit; save it as CSV"
                )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state too few rows.
            yield book
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise.
            raise InputError(
                f"{path} is a zip archive but no sound .xlsx workbook ({error}); "
                "save or unpack it as CSV"
            ) from None


def _chosen(book: Any, name: str | None, path: str) -> Any:
    def size(sheet: Any) -> int:
        cells = itertools.chain.from_iterable(itertools.islice(sheet.values, 1000))
        return sum(cell is not None for cell in cells) * (sheet.sheet_state == "visible")

    if name is None:
        found = [sheet for sheet in book.worksheets if size(sheet)] or book.worksheets[:1]
    else:
        found = [sheet for sheet in book.worksheets if fold(sheet.title) == fold(name)]
    if len(found) != 1:
        raise InputError(
            f"{path} has the sheets {describe(book.sheetnames)}; choose one, as in "
            f'--set "data.sheet={max(book.worksheets, key=size).title}"'
        )
    return found[0]


def _spelled(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, datetime) and not {*"yd"} & {*cell.number_format.lower()}:
        # In a cell that shows only a time, 24:00 is the start of the second day of the calendar.
        since = value - _DAY_ZERO.get(value.date(), datetime.min)
        value = since if since.days == 1 else value
    if (
        isinstance(value, datetime)
        and value.time() == time()
        and "h" not in cell.number_format.lower()
    ):
        value = value.date()
    if isinstance(value, float):
        # With a fourth decimal, 1.234 cannot be taken for thousands.
        text = f"{value:.15g}"
        return (f"{text}0" if text[-4:-3] == "." and "e" not in text else text).replace(
            ".", decimal
        )
    if isinstance(value, timedelta):  # Excel keeps 24:00 as a duration.
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, date | time):
        return value.isoformat().replace("T", " ")
    return "" if value is None else " ".join(str(value).splitlines())
