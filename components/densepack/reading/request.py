"""What is asked of a dataset's files, and what every format answers with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from densepack.artifacts.ingest import Positions, TextForm
from densepack.core import gaps
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.settings.data import Data
from densepack.settings.format import Format

MAX_PROBLEMS = 10
BATCH_CELLS = 1 << 21

# Takes a row's number within a batch, and returns its file and line for a message.
Place = Callable[[int], str]


def numbered(what: str, before: int, row: int) -> str:
    """The `Place` of rows that are simply counted, given what they are and how many came before."""
    return f"{what} {before + row + 1}"


class EmptyFile(InputError):
    """A file holds no rows. That is a fault only if no other file of the dataset has any."""


@dataclass(frozen=True)
class Request:
    """The columns to read, by their configured names, and all that is known of how to read them."""

    numbers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()  # Those of `texts` that a file may lack.
    gap_words: tuple[str, ...] = ()  # Beside the usual ones.
    replace: Mapping[str, float] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    flags: str = ""
    format: Format = field(default_factory=Format)
    prefix: str = "data."  # How the user spells a format setting: data.header, or --header.
    all_others: bool = False  # Whether every column that is not named is wanted as numbers too.
    rows_are_steps: bool = False  # Whether a row's place in the file is its time.
    series_keys: tuple[str, ...] | None = (
        None  # Those of `texts`, if the rows are readings in time.
    )
    has_zone: bool = False  # Whether its times are to be put on some zone's clock.
    known: TextForm | None = None  # As the dataset's first file, or a model's data, was written.
    positions: Positions | None = None  # Of a model's data.

    @classmethod
    def of(cls, data: Data) -> "Request":
        """Returns a request for no columns yet, which reads as the `data` section says."""
        return cls(
            gap_words=data.gap_words,
            replace=data.replace,
            units=data.units,
            flags=data.flags,
            format=data.file_format,
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every column, once."""
        return tuple(dict.fromkeys(self.numbers + self.texts))

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns that every file must have."""
        return tuple(name for name in self.names if name not in self.optional)

    @cached_property
    def words(self) -> dict[str, float]:
        """The value of each word that may stand in place of a number, in lower case."""
        found = dict.fromkeys((*gaps.WORDS, *map(fold, self.gap_words)), np.nan)
        return found | {fold(word): value for word, value in self.replace.items()}


@dataclass
class Batch:
    """Some rows of a file."""

    numbers: np.ndarray  # float64 [rows, request.numbers], with NaN for a gap or a bad cell.
    texts: dict[str, pa.Array]  # These are trimmed, and never null.
    place: Place
    problems: list[str] = field(default_factory=list)  # The first bad cells and rows.
    decimal: str | None = None
    empty_rows: int = 0  # Rows of nothing but separators, which were skipped.
    repeated_headers: int = 0
    # Every row that has a problem, or is next to a line that is no row. None if that is not known.
    suspects: Sequence[int] | None = ()
    file_starts: Sequence[int] = ()  # Among small files that were joined, each later one's row.
    # What readers have made of its times, since a table in memory is read several times.
    read_times: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def checked(self) -> "Batch":
        """Returns the batch, or raises its problems."""
        if self.problems:
            raise InputError("\n".join(self.problems))
        return self
