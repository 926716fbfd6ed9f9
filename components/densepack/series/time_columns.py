"""A time that stands in several columns, such as a date and a clock, joined into one text."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from densepack.artifacts.ingest import DateStyle
from densepack.core.names import fold
from densepack.reading.request import Batch

_LINES_THAT_SHOW = 2000
# A column named `period` brings letters of its own, as in M01.
_PARTS = {"m": "m|mm|mo|mn?th|month", "q": "q|qtr|quarter", "w": "wk|week", "p": "period"}
_PARTS |= {"d": "doy|day[ _]?of[ _]?year"}


def settled(style: DateStyle, names: Sequence[str], batches: Iterable[Batch]) -> DateStyle:
    """Returns a style that knows what the columns hold, from the first lines."""
    if len(names) < 2 or style.year_first is not None:
        return style
    first = clock = lines = 0
    for batch in batches:
        first = max(first, _longest(_whole(batch.texts[names[0]])))
        clock = max(clock, _longest(_bare(batch.texts[names[1]])))
        if (lines := lines + len(batch)) >= _LINES_THAT_SHOW:
            break
    return style.model_copy(update={"year_first": first <= 4, "bare_hours": clock <= 2})


def part_of_a_year(name: str) -> str | None:
    """Returns the letter that a number in such a column takes after a year, as in 2024-q1."""
    return next((part for part, names in _PARTS.items() if re.fullmatch(names, fold(name))), None)


def joined(style: DateStyle, names: Sequence[str], batch: Batch) -> pa.Array:
    """Returns each line's time."""
    date, *clocks = (batch.texts[name] for name in names)
    if not clocks:
        return date
    if style.year_first and not clocks[1:] and (part := part_of_a_year(names[1])) is not None:
        within = pc.replace_substring_regex(_whole(clocks[0]), r"^(\d+)$", part + r"\1")
        return pc.binary_join_element_wise(_whole(date), within, "-")
    if clocks[1:] and style.year_first:
        day = pc.binary_join_element_wise(*map(_two_digits, (date, *clocks[:2])), "-")
        return _with_parts(day, clocks[2:])
    # A spreadsheet gives the date a midnight of its own.
    date = pc.replace_substring_regex(date, r"[ T]0?0:00(:00(\.0*)?)?$", "")
    if clocks[1:]:
        return _with_parts(date, clocks)
    time, form = _bare(clocks[0]), style.format or ""
    if style.bare_hours:
        time = pc.replace_substring_regex(time, r"^(\d\d?)$", r"\1:00")
    elif "%H" not in form or ":" in form:  # Some loggers write 0015, or just 15.
        time = pc.replace_substring_regex(time, r"^(\d{1,4})$", r"000\1")
        time = pc.replace_substring_regex(time, r"^0*(\d\d)(\d\d)$", r"\1:\2")
    else:
        return pc.binary_join_element_wise(date, time, " ")
    time = pc.replace_substring_regex(time, r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3")
    return pc.binary_join_element_wise(date, time, " ")


def _bare(clock: pa.Array) -> pa.Array:
    """Takes off what spreadsheets and pandas put round a time of day, and the end of a span."""
    for around in r"^(1899-12-3\d|1900-01-01|0 days)[ T]", r"\.0$", r" ?- ?\d\d?:\d\d$":
        clock = pc.replace_substring_regex(clock, around, "")
    return clock


def _longest(texts: pa.Array) -> int:
    return pc.max(pc.utf8_length(texts)).as_py() or 0


def _with_parts(date: pa.Array, parts: list[pa.Array]) -> pa.Array:
    """Adds to each date the hour, the minute and the second, as far as they are given."""
    time = pc.binary_join_element_wise(*[*map(_two_digits, parts), "00", "00", "00"][:3], ":")
    return pc.binary_join_element_wise(date, time, " ")


def _whole(numbers: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(numbers, r"\.0*$", "")


def _two_digits(numbers: pa.Array) -> pa.Array:
    return pc.utf8_lpad(_whole(numbers), 2, "0")
