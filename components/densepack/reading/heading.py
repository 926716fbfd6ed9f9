"""The names of a file's columns, and how configured names are matched with them."""

import re
from collections.abc import Iterable, Sequence

from densepack.core.errors import InputError
from densepack.core.names import clock_seconds, column_of, describe, fold
from densepack.reading.request import Request

ROW_NAME = "row_name"  # Of the first column, which pandas and R leave without a name.


def loosely(name: str) -> str:
    """Returns a name without what a spreadsheet changes: `1.0` is `1`, and `0:05:00` is `00:05`."""
    name = fold(name.lstrip("\ufeff"))
    if ":" in name and (seconds := clock_seconds(name)) is not None:
        return f"{seconds}:"
    return re.sub(r"^(\d+)[.,]0+$", r"\1", name)


class Heading:
    """A name for each column. Under several header rows, a column answers to each of its cells."""

    def __init__(self, names: Iterable[str], aliases: Iterable[Sequence[str]] = ()) -> None:
        self.names = tuple(name.strip() for name in names)
        self.aliases = tuple(aliases)
        self._indexes: dict[object, dict[str, list[int]]] = {}  # Each is made when it is needed.

    def find(self, name: str) -> list[int]:
        """Returns the columns that a name may mean. The closest kind of match wins."""
        for level, row in enumerate((self.names, *self.aliases)):
            for key in fold, loosely:
                if (level, key) not in self._indexes:
                    index = self._indexes[level, key] = {}
                    for place, cell in enumerate(row):
                        index.setdefault(key(cell), []).append(place)
                if found := self._indexes[level, key].get(key(name)):
                    return found
        return []

    def source(self, name: str) -> str:
        """Returns the column that holds a name's values: itself, or the list that it is part of."""
        return name if self.find(name) else column_of(name)

    def locate(self, request: Request, path: str) -> dict[str, int]:
        """Returns the place of each requested column that is there, or of the list it is in."""
        found = {name: self.find(name) for name in dict.fromkeys(map(self.source, request.names))}
        if absent := [n for n, places in found.items() if not places and n not in request.optional]:
            raise InputError(
                f"{path} has no column {describe(absent)}; its columns are "
                f"{describe([name[:40] for name in self.names if name])}"
            )
        if twice := [name for name, places in found.items() if places[1:]]:
            raise InputError(f"{path} has more than one column {describe(twice)}; rename one")
        return {name: places[0] for name, places in found.items() if places}

    def between(self, first: str, last: str, path: str) -> list[str]:
        """Returns the names of the columns from one clock time to another, as the file has them."""
        start, end = self.locate(Request(texts=(first,)), path)[first], self.find(last)
        if not end or end[0] < start:
            raise InputError(f"{path} has no column {last} after its column {first}")
        row = next(r for r in (self.names, *self.aliases) if loosely(r[start]) == loosely(first))
        names = [name.strip() for name in row[start : end[0] + 1]]
        if others := [name for name in names if clock_seconds(name) is None]:
            raise InputError(
                f"{path} has {describe(others)} between {first} and {last}, which is no time of "
                "day; list the readings by name"
            )
        return names
