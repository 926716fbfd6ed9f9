"""Arrow columns of any type as numbers or as text."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack import gaps
from densepack.columns import fold
from densepack.errors import InputError
from densepack.reading.request import MAX_PROBLEMS, Batch, Request
from densepack.spec import FLOAT32_MAX

NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)"
# For each decimal mark, a number whose thousands are grouped, and the marks that may group them.
_GROUPERS = {".": "[,' \u00a0\u202f]", ",": "[.' \u00a0\u202f]"}


def to_batch(
    columns: Mapping[str, pa.Array],
    request: Request,
    decimal: str | None,
    place: Callable[[int], str],
) -> Batch:
    """Converts the requested columns. `place` says where a row is, for a message."""
    rows = len(columns[request.numbers[0]])
    numbers = np.empty((rows, len(request.numbers)), order="F")
    bad: list[tuple[int, int]] = []
    for slot, name in enumerate(request.numbers):
        column = _plain(columns[name], name, place)
        if pa.types.is_string(column.type):
            column, unread = _parse(column, decimal, request.gap_words)
            bad += [(row, slot) for row in np.flatnonzero(unread)[:MAX_PROBLEMS]]
        elif column.type != pa.float64():
            column = column.cast(pa.float64(), safe=False)
        numbers[:, slot] = column.to_numpy(zero_copy_only=False)

    faults = dict.fromkeys(bad, "is not a number")
    beyond = np.abs(numbers) > FLOAT32_MAX
    if beyond.any():
        for row, slot in np.argwhere(beyond & np.isfinite(numbers))[:MAX_PROBLEMS]:
            faults[row, slot] = "is too large for float32"
        numbers[beyond] = np.nan
    problems = []
    for (row, slot), fault in sorted(faults.items())[:MAX_PROBLEMS]:
        name = request.numbers[slot]
        value = str(columns[name][int(row)].as_py()).strip()[:40]
        marked = re.fullmatch(r"-?\d+[.,]\d+", value)
        remedy = f"set {request.prefix}decimal" if marked else "mend it, or list it in data.missing"
        problems.append(f"{place(int(row))}, column {name}: {value!r} {fault}; {remedy}")

    present = [name for name in request.texts if name in columns]
    texts = {name: _text(_plain(columns[name], name, place, text=True)) for name in present}
    return Batch(numbers, texts, problems)


def _plain(
    column: pa.Array, name: str, place: Callable[[int], str], text: bool = False
) -> pa.Array:
    """Returns a flat column of numbers or of strings."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if column.type == pa.float64() and not text:
        return column
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if lengths.max(initial=0) > 1:
            row = int(np.argmax(lengths > 1))
            raise InputError(f"{place(row)}, column {name}: {lengths[row]} values in one cell")
        column = column.flatten().take(pa.array(lengths.cumsum() - 1, mask=lengths == 0))
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
    if not text and any(is_kind(column.type) for is_kind in kinds):
        return column
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"{place(0)}, column {name}: cannot read type {column.type}") from None


def _text(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column).fill_null("")


def _parse(
    column: pa.Array, decimal: str | None, gap_words: tuple[str, ...]
) -> tuple[pa.Array, np.ndarray]:
    """Returns float64 values, and which cells were neither a number nor a gap."""
    text = pc.utf8_lower(_text(column))
    gap = pc.is_in(text, pa.array([*gaps.WORDS, *map(fold, gap_words)]))
    text = pc.replace_substring(text, "\u2212", "-")
    if decimal:
        grouper = _GROUPERS[decimal]
        pattern = rf"^[-+]?[1-9]\d{{0,2}}({grouper}\d{{3}})+([{decimal}]\d*)?$"
        ungrouped = pc.replace_substring_regex(text, grouper, "")
        text = pc.if_else(pc.match_substring_regex(text, pattern), ungrouped, text)
    if decimal == ",":  # a point that is left has no meaning, so it must not parse
        text = pc.replace_substring(pc.replace_substring(text, ".", ".."), ",", ".")
    number = pc.and_not(pc.match_substring_regex(text, f"^{NUMBER}$"), gap)
    values = pc.if_else(number, pc.utf8_ltrim(text, "+"), None).cast(pa.float64())
    return values, ~pc.or_(number, gap).to_numpy(zero_copy_only=False)
