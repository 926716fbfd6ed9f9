"""Columns whose names are times, in a file that has a whole series in each row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densepack.artifacts.ingest import DateStyle
from densepack.core.errors import InputError
from densepack.core.names import compress, describe, expand, fold
from densepack.reading.dataset import first_table
from densepack.reading.formats.base import Table
from densepack.reading.heading import loosely
from densepack.reading.request import Request
from densepack.reading.text.header import TIME_AS_A_NAME
from densepack.reading.times import TimeReader, formats_for
from densepack.series import grid
from densepack.settings.series import Series

_FEWEST = 4
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
_YEAR = re.compile(r"(?:[xy]|yr|year)?[ _]?(\d{4})(?: \[yr\d{4}\])?")


class HeaderTimes(NamedTuple):
    """Some columns in order of time, one step apart."""

    names: list[str]
    start: str
    every: str
    stem: str | None = None  # What stands before each number, if they only count steps.


def find(names: Sequence[str], date_format: str | None = None) -> HeaderTimes | None:
    """Takes the names that are dates or years, or else the longest family such as `d_1`, `d_2`."""
    numbered = _numbered(names)
    dated = [name for name in names if TIME_AS_A_NAME.fullmatch(loosely(name))]
    # Among the steps from 1 to 2500, some only look like years.
    if len(dated) >= max(_FEWEST, len(numbered.names) if numbered else 0):
        return _dated(dated, date_format)
    return numbered


def spelled_out(series: Series, path: str | Table, request: Request, is_trained: bool) -> Series:
    """Names the columns of `across: all`. A model's columns gain any later ones of a new file."""
    if series.time or not (series.key and (series.is_across_all or (is_trained and series.across))):
        return series
    request = replace(request, texts=series.key_columns)
    table = path if isinstance(path, Table) else first_table(path, request)[1]
    names = [name for name in table.heading.names if name not in series.key_columns]
    found = find(names, series.date_format)
    if not series.is_across_all:
        own = expand(series.across)
        places = [*map(fold, found.names)] if found else []
        if fold(own[-1]) not in places or not found:
            return series
        return series.changed(
            across=compress([*own, *found.names[places.index(fold(own[-1])) + 1 :]])
        )
    if not found:
        raise InputError(
            f"across: all takes the columns that are named by times, and {table.path} has none"
        )
    return series.changed(
        across=compress(found.names),
        start=series.start or found.start,
        every=series.every or found.every,
    )


def _numbered(names: Sequence[str]) -> HeaderTimes | None:
    families = defaultdict(list)
    for name in names:
        if match := _NUMBERED.fullmatch(loosely(name)):
            families[match[1]].append((int(match[2]), name))
    stem = max(families, key=lambda stem: len(families[stem]), default="")
    family = sorted(families[stem])
    if len(family) < _FEWEST or {*np.diff([number for number, _ in family])} != {1}:
        return None
    return HeaderTimes([name for _, name in family], str(family[0][0]), "1step", stem.strip(" _."))


def _dated(names: list[str], date_format: str | None) -> HeaderTimes:
    """Where no name shows whether the day or the month comes first, their even spacing does."""
    years = [_YEAR.fullmatch(loosely(name)) for name in names]
    texts = pa.array([f"{y[1]}-01-01" if y else n for y, n in zip(years, names, strict=True)])
    found = list[HeaderTimes]()
    forms = [date_format] if date_format else [None, *formats_for(names[0])]
    for form in forms:
        reader = TimeReader("the header", DateStyle(format=form), "").settled([texts])
        with suppress(InputError):
            times = reader.read(texts, str).clock.astype(np.int64)
            order = times.argsort()
            frequency = grid.frequency_of(0 * times, times[order], times[order])
            if frequency and {*np.diff(frequency.periods(times[order]))} == {1}:
                start = str(times[order[0]].astype("M8[ms]").item()).removesuffix(" 00:00:00")
                found.append(HeaderTimes([names[n] for n in order], start, frequency.name))
    if not found:
        raise InputError(
            f"the columns {describe(names, 4)} are named by times, which are not evenly spaced; "
            "add a blank column for each time that is left out"
        )
    if any(other != found[0] for other in found):
        raise InputError(
            f"the columns {describe(names, 4)} could name the day or the month first; "
            "set data.series.date_format, such as %d/%m/%Y or %m/%d/%Y"
        )
    return found[0]
