"""Numbers as people write them, and which mark in them is the decimal one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.core import gaps
from densepack.core.errors import InputError
from densepack.core.names import fold

_NUMBER = r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?"
_NOT_FINITE = r"[-+]?(inf(inity)?|nan)"
_SPACERS = "' \u00a0\u202f"
_NUMERIC = re.compile(f"{_NUMBER}|{_NOT_FINITE}", re.ASCII)
_GROUPERS = re.compile(f"[,{_SPACERS}\u2212]|\\.(?=\\d{{3}}[.,])")
_MARKED = re.compile(rf"[-+]?[\d.,{_SPACERS}]{{0,40}}[.,]\d{{1,40}}([eE][-+]?\d+)?")
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # This could be a fraction or thousands.
_WITH_UNIT = re.compile(r"-?([$€£¥]) ?-?\d[\d.,]*|[-+]?\d[\d.,]*\s?([^\d\s.,:/-][^\s,:-]{0,9})")
_WITH_FLAGS = re.compile(r"(?:[-+]?\d[\d.,]*|:) +([a-z]{1,3})")
_OTHER = {".": ",", ",": "."}
_ROWS_THAT_SHOW_GROUPING = 3


@dataclass(frozen=True)
class Marks:
    """How a dataset writes its numbers."""

    decimal: str | None = None  # While nothing has shown it, it is taken to be a point.
    grouped: bool = False  # Whether the other mark, in a number such as 1,234, groups thousands.
    wary: bool = False  # Whether 1.234 is refused, because the decimal mark may well be a comma.


def is_numeric(cell: str) -> bool:
    """Whether a cell is a gap or a number, with whichever decimal and thousands marks."""
    cell = fold(cell)
    return cell in gaps.WORDS or bool(_NUMERIC.fullmatch(_GROUPERS.sub("", cell[:400])))


def unit_of(cell: str) -> str | None:
    """Returns what follows the number in a cell such as `12.5 kW`, or the `$` that leads it."""
    found = _WITH_UNIT.fullmatch(cell.strip()[:60])
    return None if not found or is_numeric(cell) else found[1] or found[2]


def flags_of(cell: str) -> str | None:
    """Returns the letters after the number in a cell such as `169.8 p`, or after a colon."""
    found = _WITH_FLAGS.fullmatch(cell.strip()[:60])
    return found[1] if found else None


def flag_pattern(flags: str) -> str:
    """Returns what matches some of these letters at the end of a cell."""
    return rf" +[{flags}]+$"


def marks_in(rows: Sequence[Sequence[str]], wary: bool, path: str, prefix: str) -> Marks:
    """Returns the marks that some rows of numbers show, and asks if they could be either."""
    certain, doubtful, grouped = list[str](), list[tuple[int, str]](), False
    for number, row in enumerate(rows):
        if len(certain) >= 5000 and not doubtful:
            break
        for cell in (cell.strip() for cell in row if "." in cell or "," in cell):
            if re.fullmatch(_EITHER, cell):
                doubtful.append((number, cell))
            elif len(certain) < 5000 and _MARKED.fullmatch(cell):
                *before, last = re.findall("[.,]", cell)
                certain.append(_OTHER[last] if last in before else last)
                grouped |= bool(before) and bool(re.search(r"[.,]\d{3}[.,]", cell))
    if certain:
        decimal = max(".,", key=certain.count)
        showing = {number for number, cell in doubtful if decimal not in cell}
        return Marks(decimal, grouped or len(showing) >= _ROWS_THAT_SHOW_GROUPING)
    if unclear := [cell for _, cell in doubtful if wary or "," in cell]:
        raise InputError(
            f"{path}: {unclear[0]!r} could be a fraction or thousands; "
            f"set {prefix}decimal to the file's decimal mark"
        )
    return Marks(".") if doubtful else Marks(wary=wary)


def parse(
    column: pa.Array, marks: Marks, words: Mapping[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns trimmed text as float64, and which cells were neither a number nor a known word."""
    encoded = pc.utf8_lower(column).dictionary_encode()
    text, cells = encoded.dictionary, encoded.indices.to_numpy()

    def matches(pattern: str) -> pa.Array:
        return pc.match_substring_regex(text, f"^({pattern})$")

    word = pc.index_in(text, pa.array(list(words))).fill_null(-1).to_numpy()
    gap = matches(_NOT_FINITE).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(text, "\u2212", "-")
    decimal = marks.decimal or "."
    grouper = f"[{_OTHER[decimal]}{_SPACERS}]"
    doubtful = pc.and_(matches(_EITHER), pa.scalar(not marks.grouped))
    grouped = matches(rf"[-+]?[1-9]\d{{0,2}}({grouper}\d{{3}})+([{decimal}]\d*)?")
    ungrouped = pc.replace_substring_regex(text, grouper, "")
    text = pc.if_else(pc.and_not(grouped, doubtful), ungrouped, text)
    if decimal == ",":  # A point that is left has no meaning, so it must not parse.
        text = pc.replace_substring(pc.replace_substring(text, ".", ".."), ",", ".")
    number = pc.and_not(matches(_NUMBER), doubtful) if marks.wary else matches(_NUMBER)
    values = pc.if_else(number, pc.utf8_ltrim(text, "+"), None).cast(pa.float64())
    values = values.to_numpy(zero_copy_only=False)
    # What overflows even a float64, as 1e400 does, is out of range and is not a gap.
    values = np.nan_to_num(values, nan=np.nan)
    values = np.where(word >= 0, np.array(list(words.values()))[word], values)
    return values[cells], (np.isnan(values) & (word < 0) & ~gap)[cells]
