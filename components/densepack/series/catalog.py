"""The catalog: a row for each series, with its key and the periods that it covers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from densepack.core import series_names, spelling
from densepack.core.names import describe
from densepack.core.series_names import Key
from densepack.series.stretches import NEVER


class Extent(NamedTuple):
    """The periods of one series. Its lines may reach further than its readings, if blank."""

    key: Key  # As the files spell it.
    first: int
    last: int
    first_line: int
    last_line: int
    readings: int

    @property
    def length(self) -> int:
        """The periods from its first reading to its last."""
        return max(0, self.last - self.first + 1)

    @property
    def name(self) -> str:
        """What a message calls the series."""
        return series_names.joined(self.key) if self.key else "the series"

    def until(self, period: int) -> "Extent":
        """Returns the extent without what lies after a period."""
        if self.first > period:
            return self._replace(first=NEVER, last=-NEVER, readings=0)
        return self._replace(last=min(self.last, period), last_line=min(self.last_line, period))

    def joined(self, other: "Extent") -> "Extent":
        """Returns the extent of all that both hold."""
        return Extent(
            key=min(self.key, other.key),
            first=min(self.first, other.first),
            last=max(self.last, other.last),
            first_line=min(self.first_line, other.first_line),
            last_line=max(self.last_line, other.last_line),
            readings=self.readings + other.readings,
        )


@dataclass(frozen=True)
class Catalog:
    """The series in order of their keys. A series' number is its position here."""

    extents: tuple[Extent, ...]

    @classmethod
    def of(cls, extents: Iterable[Extent]) -> "Catalog":
        """Takes the series in any order."""
        ordered = sorted(extents, key=lambda extent: series_names.compared_parts(extent.key))
        return cls(tuple(ordered))

    def __len__(self) -> int:
        return len(self.extents)

    def __iter__(self) -> Iterator[Extent]:
        return iter(self.extents)

    def __getitem__(self, number: int) -> Extent:
        return self.extents[number]

    @cached_property
    def identities(self) -> list[str]:
        """Each series' identity."""
        return [series_names.identity(extent.key) for extent in self]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each series' number, by its identity."""
        return {identity: number for number, identity in enumerate(self.identities)}

    @cached_property
    def periods(self) -> range:
        """From the first reading of all to the last."""
        first = min(extent.first for extent in self)
        last = max(extent.last for extent in self)
        return range(first, last + 1)

    def until(self, period: int) -> "Catalog":
        """Returns the same series, without what lies after a period."""
        return Catalog(tuple(extent.until(period) for extent in self))

    def on_alike_keys(self) -> list[str]:
        """Warns of keys such as `007` and `7`, or `east` and `east.`, which may be meant as one."""
        keys = (series_names.compared_parts(extent.key) for extent in self)
        plain = Counter(tuple(spelling.plain(part).lstrip("0") for part in key) for key in keys)
        alike = sorted(", ".join(key) for key, count in plain.items() if count > 1)
        text = "series that differ only in leading zeros, a full stop or their letters' width"
        return [f"{text} are kept apart: {describe(alike)}"] if alike else []
