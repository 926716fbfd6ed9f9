"""A file's columns, and what their names and first cells suggest."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from densepack.core import gaps, spelling
from densepack.core.names import clock_seconds, compress, fold
from densepack.reading import lists, source
from densepack.reading.dataset import Dataset, first_table
from densepack.reading.formats.delimited import TextTable
from densepack.reading.heading import ROW_NAME
from densepack.reading.numbers import is_numeric, unit_of
from densepack.reading.request import Request
from densepack.reading.text.dialect import ID_NAME
from densepack.reading.text.header import LABEL_NAMES

_MOST_NUMERIC_CLASSES = 30
_SHORTEST_RUN = 4
_MOST_LINES_ABOVE = 50
MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)([a-z]+,? )?(\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}"
    rf"|\d\d?[- ]?{MONTH_NAME}[- ,]*\d\d|{MONTH_NAME}(( \d\d?,?)?[- ]\d{{4}}|-\d\d$)"
    r"|\d{4}([-/]\d\d|[- ]?(q[1-4]|[mw]\d\d?))$|q[1-4][- /]?\d{4}$)"
)
_COMPACT_DATE = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([012]\d([0-5]\d){0,2})?"
)
_YES_AND_NO = {"yes", "no", "y", "n", "true", "false", "t", "f"}
_DOTTED = re.compile(r"\d\d?\.(\d\d)\.\d\d")
TIME_PARTS = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mo", "mm", "mnth"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh", "he", "hour ending", "hour_ending"),
    "minute": ("minute", "mn", "mi"),
    "second": ("second", "ss"),
}
_TIME_NAME = re.compile(r"(?i).*(date|time|epoch).*|ts|ds|day|last_(changed|updated)")
_KEY_NAME = re.compile(
    r"(?i)(.*[ _.-])?"
    r"(id|no|key|site|sensor|station|stn|meter|detector|lane|device|store|item|series_name)"
)


@dataclass(eq=False)
class Column:
    """One column of the first file, or one key of a partitioned folder."""

    name: str
    cells: list[str]
    in_file: bool = True
    unit: str | None = None  # It has been taken off the cells.

    @classmethod
    def of(cls, name: str, cells: list[str]) -> "Column":
        """Takes off a unit that nearly all the cells have."""
        column = cls(name, [cell.strip() for cell in cells])
        units = Counter(map(unit_of, column.words)).most_common(1)
        unit, count = units[0] if units else (None, 0)
        # Few values, such as 1st and 2nd, or 10mg and 20mg, are likelier to be classes.
        if not unit or count < 0.9 * len(column.filled) or column.distinct < 5 or column.is_key:
            return column
        return cls(name, [c.replace(unit, "", 1).strip() for c in column.cells], unit=unit)

    @cached_property
    def filled(self) -> list[str]:
        """The cells that are no gaps."""
        return [cell for cell in self.cells if cell.lower() not in gaps.WORDS]

    @cached_property
    def distinct(self) -> int:
        """How many different values there are."""
        return len(set(self.filled))

    @cached_property
    def words(self) -> list[str]:
        """The cells that are not numbers."""
        return [cell for cell in self.filled if not is_numeric(cell)]

    @cached_property
    def list_length(self) -> int:
        """How many readings each cell holds, or 0 if it is no list."""
        return 0 if self.is_date or not self.filled else lists.length(self.filled[:50])

    @property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers. A stray word is no reason to drop a column."""
        return self.in_file and len(self.words) <= len(self.filled) / 2

    @cached_property
    def is_date(self) -> bool:
        """Whether the cells are dates, with or without a time of day."""
        if any((found := _DOTTED.fullmatch(c)) and found[1] == "00" for c in self.filled):
            return False  # 18.00.00 is a time of day.
        if self.words or not self.filled:
            # A stray cell, such as `Total`, is for the reader to name.
            dates = sum(bool(_DATE.match(cell)) for cell in self.filled)
            return dates > 0.9 * len(self.filled)
        if _TIME_NAME.fullmatch(self.name):
            return all(re.fullmatch(r"\d{8,19}(\.\d*)?", cell) for cell in self.filled)
        return self.distinct > 1 and all(map(_COMPACT_DATE.fullmatch, self.filled))

    @cached_property
    def time_part(self) -> str | None:
        """The key in `TIME_PARTS` that its name suggests. A remark in brackets does not count."""
        name = re.sub(r" *[(\[].*", "", fold(self.name))
        return next((part for part, names in TIME_PARTS.items() if name in names), None)

    @property
    def is_clock(self) -> bool:
        """Whether the cells are times of day."""
        named = fold(self.name) == "time" or self.time_part == "hour"
        if named and all(cell.isdecimal() or _DOTTED.fullmatch(cell) for cell in self.filled):
            return not self.is_date
        return bool(self.words) and None not in map(clock_seconds, self.filled)

    @cached_property
    def is_code(self) -> bool:
        """Whether the column names something, although it may do so in digits."""
        if ID_NAME.fullmatch(self.name) or self.name == ROW_NAME:
            return True
        whole = bool(self.filled) and self.is_whole
        named = whole and not self.name.isdecimal()
        return named and (
            bool(_KEY_NAME.fullmatch(self.name)) or any(re.match(r"0\d", c) for c in self.filled)
        )

    @property
    def is_whole(self) -> bool:
        """Whether the cells are digits alone."""
        return all(cell.isdecimal() for cell in self.filled)

    @property
    def is_flag(self) -> bool:
        """Whether the cells say only yes or no."""
        return {*map(fold, self.filled)} <= _YES_AND_NO

    @property
    def is_key(self) -> bool:
        """Whether its name or its cells suggest a sensor, a site or the like."""
        return self.is_code or bool(_KEY_NAME.fullmatch(self.name))

    @property
    def is_quantity(self) -> bool:
        """Whether the column could hold readings."""
        return self.is_numeric and not self.is_code and not self.is_date

    @property
    def is_named_label(self) -> bool:
        """Whether it has one of the usual names of a label."""
        return fold(self.name) in LABEL_NAMES

    @cached_property
    def holds_classes(self) -> bool:
        """Whether it has few values, which are words or whole numbers."""
        names = {spelling.class_name(cell, ",") for cell in self.filled}
        few = 2 <= len(names) <= max(2, len(self.filled) * 0.5)
        whole = all(re.fullmatch(r"-?\d+", name) for name in names)
        # Numbers would not be spelled both 2.1 and 2.10 in one column, but codes may be.
        whole |= len(names) < self.distinct
        return few and (not self.is_numeric or (whole and len(names) <= _MOST_NUMERIC_CLASSES))


@dataclass
class Preview:
    """The first rows of a dataset."""

    path: str  # Of its first file.
    columns: list[Column]
    has_header: bool
    dataset: str  # The path as it was given.
    request: Request
    horizon: int | None  # The one that the file asks for.

    @classmethod
    def of(cls, path: str, request: Request) -> "Preview":
        """Opens the first file. A column that has no name is left out."""
        file, table = first_table(path, request)
        if time := not request.texts and isinstance(table, TextTable) and _time_below(table):
            file, table = first_table(path, replace(request, texts=(time,)))
        named = ((place, name) for place, name in enumerate(table.heading.names) if name)
        columns = [Column.of(name, table.preview(place)) for place, name in named]
        has_header = not isinstance(table, TextTable) or bool(table.outline.header)
        while not has_header and columns[1:] and not any(columns[-1].cells):
            columns.pop()
        for key in file.partition:
            values = [other.partition.get(key, "") for other in source.find(path)]
            columns += [] if table.heading.find(key) else [Column(key, values * 2, in_file=False)]
        return cls(file.path, columns, has_header, path, request, table.horizon)

    def whole(self, names: Iterable[str]) -> Iterator[dict[str, pa.Array]]:
        """Yields some columns of all the data as text. Their names help to find the header."""
        request = replace(self.request, texts=tuple(dict.fromkeys([*names, self.columns[0].name])))
        ranges = Dataset({"path": self.dataset}, request).ranges
        return (batch.texts for part in ranges for _, batch in part.batches())


def _time_below(table: TextTable) -> str | None:
    """Returns the name of the time, if other lines stand above the row that gives it."""
    rows = [*table.outline.header, *table.outline.rows][:_MOST_LINES_ABOVE]
    for row, below in itertools.pairwise(rows):
        pairs = list(zip(map(str.strip, row.cells), below.cells, strict=False))
        if any(_DATE.match(name) for name, _ in pairs) and len(row.cells) == table.outline.padded:
            break
        for name in (
            n for n, cell in pairs if _TIME_NAME.fullmatch(n) and _DATE.match(cell.strip())
        ):
            return None if table.outline.header[:1] == [row] else name
    return None


def runs(columns: list[Column]) -> dict[str, list[Column]]:
    """Returns the families of readings, such as `t1`, `t2`, ... or `00:00`, `00:15`, ..., by stem.

    If the families hold under half of the numeric columns, the table has none.
    """
    families = defaultdict(list)
    for column in columns:
        stem = re.sub(r"(?i)\d+([:.]\d+)*( ?[ap]m)?(?=\D*$)", "#", column.name)
        stem = stem if clock_seconds(column.name) is None else "#"
        if "#" in stem and column.in_file and not column.is_date:
            families[stem].append(column)
    found = {
        re.sub(r"^\W+|[\W_]+$", "", stem.replace("#", "")) or stem: family
        for stem, family in families.items()
        if len(family) >= _SHORTEST_RUN and sum(c.is_numeric for c in family) > len(family) / 2
    }
    numeric = sum(column.is_quantity for column in columns)
    return found if sum(map(len, found.values())) * 2 >= numeric else {}


def declared(columns: list[Column]) -> str | list[str]:
    """Returns the columns' names as a config gives them, with ranges."""
    names = [column.name for column in columns]
    if names[2:] and None not in map(clock_seconds, names):
        return f"{names[0]}..{names[-1]}"
    entries = compress(names)
    return entries[0] if len(entries) == 1 else entries
