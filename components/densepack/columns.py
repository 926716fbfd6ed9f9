"""Column names and the ranges that abbreviate them, such as `t001..t288`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from densepack.errors import InputError

MAX_COLUMNS = 25_000
# tf.Transform's tracing grows with the square of its inputs. So for a table of more columns than
# this, the ingest also stores each row whole, under this name, and Transform takes that alone.
MAX_TRACED_COLUMNS = 1000
WHOLE_ROW = "densepack_whole_row"

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


def fold(name: str) -> str:
    """Returns the form in which names are compared: letter case and outer spaces do not count."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def expand(declared: Iterable[str]) -> tuple[str, ...]:
    """Returns every name in a list of names and ranges, in the order given."""
    names: list[str] = []
    for entry in declared:
        names += _expand_one(entry.strip())
        if len(names) > MAX_COLUMNS:
            raise InputError(f"more than {MAX_COLUMNS:,} columns are named, which is the limit")
    return tuple(names)


def _expand_one(entry: str) -> list[str]:
    left, _, right = entry.partition("..")
    first, last = _NUMBERED.fullmatch(left.strip()), _NUMBERED.fullmatch(right.strip())
    if not first or not last:
        return [entry]
    prefix, digits, suffix = first.groups()
    if (prefix, suffix) != (last[1], last[3]):
        raise InputError(f"the ends of {entry!r} must differ only in a number, as in t1..t288")
    start, stop = int(digits), int(last[2])
    if abs(stop - start) >= MAX_COLUMNS:
        raise InputError(f"{entry!r} names more than {MAX_COLUMNS:,} columns, which is the limit")
    step = 1 if stop >= start else -1
    width = min(len(digits), len(last[2]))
    return [f"{prefix}{number:0{width}}{suffix}" for number in range(start, stop + step, step)]


def compress(names: Iterable[str]) -> list[str]:
    """Returns the names with each ascending run written as a range; `expand` undoes it."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [run[0] if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in runs]


def _successor(name: str) -> str | None:
    match = _NUMBERED.fullmatch(name)
    return f"{match[1]}{int(match[2]) + 1:0{len(match[2])}}{match[3]}" if match else None


def describe(names: Sequence[str], most: int = 8) -> str:
    """Returns the names as a short phrase for a message: `3, 100..120 and 14 more`."""
    entries = compress(names)
    shown = ", ".join(entries[:most])
    return shown if len(entries) <= most else f"{shown} and {len(entries) - most} more"
