"""Cells that each hold a whole list of readings, as an Arrow list or as text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.core import gaps
from densepack.reading.numbers import is_numeric

_BRACKETS = "[](){} \t\n"


def is_list(kind: pa.DataType) -> bool:
    """Whether an Arrow type is one of the kinds of list."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def items(column: pa.Array, decimal: str | None = None) -> tuple[pa.Array, np.ndarray]:
    """Returns all the cells' items in one array, and how many each cell has."""
    if not is_list(column.type):
        text = pc.utf8_lower(pc.utf8_trim(column.cast(pa.string()), _BRACKETS))
        text = pc.if_else(pc.is_in(text, pa.array(gaps.WORDS)), None, text)
        # Where something else separates the items, a comma is a decimal mark.
        others = pc.any(pc.match_substring_regex(text, r"[;|]|\d\s+[-\d]")).as_py()
        commas = "" if others else r"\s*,\s+|" if decimal == "," else r"\s*,\s*|"
        text = pc.replace_substring(text, "none", "nan")
        column = pc.split_pattern_regex(text, rf"{commas}\s*[;|]\s*|\s+")
    return column.flatten(), pc.list_value_length(column).fill_null(0).to_numpy()


def length(cells: list[str]) -> int:
    """Returns how many readings most of these cells hold, or 0 if they are not lists of numbers."""
    # A number with a decimal comma, or with its thousands grouped, is not a list.
    single = re.compile(r"[-+]?(\d+([.,]\d*)?|[1-9]\d{0,2}([., ]\d{3}){1,2}([.,]\d+)?)")
    if all(single.fullmatch(cell.strip()) or not cell.strip() for cell in cells):
        return 0
    found, lengths = items(pa.array(cells, pa.string()))
    some = found[:100].to_pylist()
    if sum(map(is_numeric, some)) < 0.8 * len(some) or lengths.max() < 2:
        return 0
    usual = int(np.bincount(lengths[lengths > 0]).argmax())
    return usual if usual > 1 else 0
