"""Arrow columns of any type as the numbers and the text that were requested."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.core import clock
from densepack.core.errors import InputError
from densepack.core.names import fold, list_item
from densepack.reading import lists, numbers
from densepack.reading.numbers import Marks
from densepack.reading.request import MAX_PROBLEMS, Batch, Place, Request
from densepack.settings.section import FLOAT32_MAX


@dataclass
class _Problems:
    named: list[tuple[int, str]] = field(default_factory=list)  # A few rows, with what is wrong.
    rows: set[int] = field(default_factory=set)  # All of them.

    def add(self, rows: np.ndarray, fault: Callable[[int], str], most: int = MAX_PROBLEMS) -> None:
        self.named += [(row, fault(row)) for row in rows[:most].tolist()]
        self.rows.update(rows.tolist())


@dataclass(frozen=True)
class Converter:
    """Turns the columns that a format has read into a batch, the same way for every format."""

    request: Request
    marks: Marks = field(default_factory=Marks)
    constants: Mapping[str, str] = field(default_factory=dict)  # From the names of folders.

    def __call__(self, columns: Mapping[str, pa.Array], rows: int, place: Place) -> Batch:
        """Takes the columns by their requested names, or by the name of the list they are in."""
        request = self.request
        columns = {**columns, **{n: pa.repeat(text, rows) for n, text in self.constants.items()}}
        values, problems = np.empty((rows, len(request.numbers)), order="F"), _Problems()
        listed: dict[str, dict[int, int]] = defaultdict(dict)
        for position, name in enumerate(request.numbers):
            if name in columns:
                values[:, position] = self._numbers(
                    _flat(columns[name], name, place), name, problems
                )
            elif item := list_item(name):
                listed[item[0]][position] = item[1]
        for name, positions in listed.items():
            table = self._table(_whole(columns[name]), name, max(positions.values()) + 1, problems)
            values[:, list(positions)] = table[:, list(positions.values())]

        ends = [end.reduce(values, axis=None, initial=0) for end in (np.fmin, np.fmax)]
        if np.abs(ends).max() > FLOAT32_MAX:
            beyond = np.abs(values) > FLOAT32_MAX
            large = beyond & np.isfinite(values)
            problems.add(
                np.flatnonzero(large.any(axis=1)),
                lambda row: (
                    f"column {request.numbers[large[row].argmax()]}: the value is too large for "
                    "float32; mend it, or list it in data.missing"
                ),
            )
            values[beyond] = np.nan
        texts = {n: _text(_flat(columns[n], n, place), n) for n in request.texts if n in columns}
        first = sorted(problems.named, key=lambda problem: problem[0])[:MAX_PROBLEMS]
        lines = [f"{place(row)}, {fault}" for row, fault in first]
        return Batch(values, texts, place, lines, self.marks.decimal, suspects=list(problems.rows))

    def _numbers(self, column: pa.Array, name: str, problems: _Problems) -> np.ndarray:
        kinds = (
            pa.types.is_floating,
            pa.types.is_integer,
            pa.types.is_decimal,
            pa.types.is_boolean,
            pa.types.is_null,
        )
        if any(is_kind(column.type) for is_kind in kinds):
            values = column if column.type == pa.float64() else column.cast("float64", safe=False)
            values = values.to_numpy(zero_copy_only=False)
            values = _rounded(values) if pa.types.is_decimal(column.type) else values
            for word, value in self.request.replace.items():
                if re.fullmatch(r"-?\d+(\.\d+)?", word):
                    values = np.where(values == float(word), value, values)
            return values
        text = bare = _text(column, name)
        for unit in (re.escape(u) for n, u in self.request.units.items() if fold(n) == fold(name)):
            bare = pc.replace_substring_regex(text, rf"^([-+]?){unit}\pZ*|\pZ*{unit}$", r"\1")
        if self.request.flags:
            bare = pc.replace_substring_regex(bare, numbers.flag_pattern(self.request.flags), "")
        values, unread = numbers.parse(bare, self.marks, self.request.words)
        all_words = len(values) > 2 and unread.mean() > 0.9
        problems.add(
            np.flatnonzero(unread),
            lambda row: f"column {name}: {self._fault(text[row].as_py(), name, all_words)}",
            1 if all_words else MAX_PROBLEMS,
        )
        return values

    def _fault(self, cell: str, name: str, all_words: bool) -> str:
        shown, decimal = repr(cell[:40]), self.marks.decimal
        if re.fullmatch(r"[-+]?\d{1,40}[.,]\d{1,40}", cell):
            known = f"the dataset's decimal mark, {decimal!r}" if decimal else "the rows above it"
            return (
                f"{shown} does not agree with {known}; mend it, or set {self.request.prefix}decimal"
            )
        if found := numbers.unit_of(cell):
            if unit := self.request.units.get(name):
                return f"{shown} is not a number in {unit}, which is the column's unit; convert it"
            if all_words:
                return f"{shown} holds a unit; to read it, set data.units: {{{name}: {found!r}}}"
        if flags := numbers.flags_of(cell):
            return f"{shown} is not a number; if {flags} is only a remark, add it to data.flags"
        if all_words:
            return (
                f"it holds text such as {shown}, not readings; take it out of the columns or, if "
                "the model should know it, list it in data.features as a category"
            )
        return (
            f"{shown} is not a number; mend it, list it in data.missing if it means a gap, or give "
            "its value in data.replace"
        )

    def _table(self, column: pa.Array, name: str, width: int, problems: _Problems) -> np.ndarray:
        """Returns a column of lists as `[rows, width]`. An empty cell is a row of gaps."""
        items, lengths = lists.items(column, self.marks.decimal)
        faults, owners = _Problems(), np.repeat(np.arange(len(lengths)), lengths)
        values = self._numbers(items, name, faults)
        problems.named += [(int(owners[item]), fault) for item, fault in faults.named]
        problems.rows.update(owners[list(faults.rows)].tolist())
        whole = lengths == width
        problems.add(
            np.flatnonzero(~whole & (lengths > 0)),
            lambda row: f"column {name}: {lengths[row]} readings where {width} are due",
        )
        table = np.full((len(lengths), width), np.nan)
        table[whole] = values[whole[owners]].reshape(-1, width)
        return table


def map_distinct(
    texts: pa.Array, function: Callable[[str], Any], dtype: type = object
) -> np.ndarray:
    """Maps a column, calling the function once for each distinct text."""
    encoded = texts.dictionary_encode()
    mapped: np.ndarray = np.array(list(map(function, encoded.dictionary.to_pylist())), dtype)
    return mapped[encoded.indices.to_numpy()]


def _whole(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _flat(column: pa.Array, name: str, place: Place) -> pa.Array:
    """Returns a column with one value in each cell. TFRecords wrap even that one in a list."""
    column = _whole(column)
    if not lists.is_list(column.type):
        return column
    items, lengths = lists.items(column)
    if lengths.max(initial=0) > 1:
        row = int(np.argmax(lengths > 1))
        raise InputError(f"{place(row)}, column {name}: {lengths[row]} values in one cell")
    return items if lengths.all() else items.take(pa.array(lengths.cumsum() - 1, mask=lengths == 0))


def _rounded(decimals: np.ndarray) -> np.ndarray:
    """Arrow's cast of a decimal is off in the last digit, so that -999 would not equal -999."""
    sizes = np.log10(np.where(np.abs(decimals) > 0, np.abs(decimals), 1))
    scale = 10 ** (13 - np.floor(sizes)).clip(0, 22)
    return np.where(sizes < -8, decimals, np.rint(decimals * scale) / scale)


def _spelled(cell: Decimal | None) -> str | None:
    """The zeros at a decimal's end belong to its type, and not to the number."""
    return None if cell is None else re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", f"{cell:f}")


def _text(column: pa.Array, name: str) -> pa.Array:
    if not (pa.types.is_timestamp(column.type) or pa.types.is_integer(column.type)):
        return _each_as_text(column, name)
    encoded = column.dictionary_encode()  # Many lines share a time or a key.
    return _each_as_text(encoded.dictionary, name).take(encoded.indices).fill_null("")


def _each_as_text(column: pa.Array, name: str) -> pa.Array:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        instants = (
            column.cast(pa.timestamp("ms", "UTC"), safe=False)
            .cast("int64")
            .cast("float64")
            .to_numpy(False)
        )
        offsets = clock.offsets_at(
            np.nan_to_num(instants), pa.scalar(0, column.type).as_py().tzinfo
        )
        column = pa.array(clock.iso(instants + offsets, offsets))
    if pa.types.is_float64(column.type):
        with suppress(pa.ArrowInvalid):  # Large whole numbers would be spelled like 1.7e+12.
            column = column.cast("int64")
    if pa.types.is_decimal(column.type):  # Arrow 10 has no cast for these.
        column = pa.array(list(map(_spelled, column.to_pylist())), pa.string())
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"column {name}: cannot read the type {column.type}") from None
