"""Column names and the ranges that abbreviate them, such as `t001..t288`."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence

from densepack.core.errors import InputError

MAX_COLUMNS = 25_000

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))? ?([ap]m)?(?: ?- ?\d\d?:\d\d)?")
_LIST_ITEM = re.compile(r"(.+)\[(\d+)\]", re.DOTALL)


def fold(name: str) -> str:
    """Returns the form in which names are compared: letter case and outer spaces do not count."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def clock_seconds(name: str) -> int | None:
    """Returns the seconds since midnight of a time of day, such as `7:05` or `7:05-7:10`."""
    if not (match := _CLOCK.fullmatch(fold(name))):
        return None
    hours = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return hours * 3600 + int(match[2]) * 60 + int(match[3] or 0)


def clock_range(entry: str) -> tuple[str, str] | None:
    """Returns the ends of a range such as `00:00..23:55`. Only a file can say what lies between."""
    first, _, last = (part.strip() for part in entry.partition(".."))
    return None if None in (clock_seconds(first), clock_seconds(last)) else (first, last)


def list_items(column: str, length: int) -> str:
    """Returns the range that names the items of a list, such as `flow[0]..flow[23]`."""
    return f"{column}[0]..{column}[{length - 1}]"


def list_item(name: str) -> tuple[str, int] | None:
    """Returns the column and the position that a name such as `flow[3]` stands for."""
    match = _LIST_ITEM.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def column_of(name: str) -> str:
    """Returns the list that a name such as `flow[3]` is part of, and any other name as it is."""
    return item[0] if (item := list_item(name)) else name


def identifier(name: str) -> str:
    """Returns a column's name as a signature's input, which has to be a Python identifier."""
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    usable = plain[:1].isalpha() and not keyword.iskeyword(plain) and plain != "values"
    return plain if usable else f"column_{plain or name.encode().hex()}"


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
        if clock_range(entry):
            return [entry]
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
    if clock_seconds(name) is not None or not (match := _NUMBERED.fullmatch(name)):
        return None
    return f"{match[1]}{int(match[2]) + 1:0{len(match[2])}}{match[3]}"


def describe(names: Sequence[str], most: int = 8) -> str:
    """Returns the names as a short phrase for a message: `3, 100..120 and 14 more`."""
    times = len(names) > most and None not in map(clock_seconds, names)
    entries = compress(names)
    if times:
        return f"{len(names)} times from {names[0]} to {names[-1]}"
    shown = ", ".join(entries[:most])
    return shown if len(entries) <= most else f"{shown} and {len(entries) - most} more"


def natural(name: str) -> str:
    """Returns a key that sorts the numbers in names by value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
