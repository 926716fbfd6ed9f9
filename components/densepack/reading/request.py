"""What is asked of a file, and what every format answers with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from densepack.columns import describe, fold
from densepack.errors import InputError
from densepack.recipe import Format

MAX_PROBLEMS = 10
BATCH_CELLS = 1 << 21


class Positions(BaseModel):
    """Where a text file keeps its columns, for reading later files that have no header."""

    width: int
    index: dict[str, int]


@dataclass(frozen=True)
class Request:
    """The columns to read, by their configured names."""

    numbers: tuple[str, ...]
    texts: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()  # those of `texts` that a file may lack
    gap_words: tuple[str, ...] = ()  # beside the usual ones
    format: Format = field(default_factory=Format)
    positions: Positions | None = None
    prefix: str = "data."  # how the user spells a format setting: data.header, or --header

    @property
    def required(self) -> list[str]:
        """The columns that every file must have."""
        return [name for name in self.numbers + self.texts if name not in self.optional]

    def locate(self, header: Sequence[str], path: str) -> dict[str, int]:
        """Returns the index in `header` of each requested column that is there."""
        folded = {fold(cell): index for index, cell in enumerate(header)}
        if absent := [name for name in self.required if fold(name) not in folded]:
            raise InputError(
                f"{path} has no column {describe(absent)}; its columns are "
                f"{describe([cell.strip()[:40] for cell in header if cell.strip()])}"
            )
        counts = Counter(map(fold, header))
        wanted = [name for name in self.numbers + self.texts if fold(name) in folded]
        if twice := [name for name in wanted if counts[fold(name)] > 1]:
            raise InputError(f"{path} has more than one column {describe(twice)}; rename one")
        return {name: folded[fold(name)] for name in wanted}


@dataclass
class Batch:
    """Some rows of a file."""

    numbers: np.ndarray  # float64 [rows, request.numbers]; NaN for a gap or a bad cell
    texts: dict[str, pa.Array]  # trimmed, never null
    problems: list[str] = field(default_factory=list)  # the first bad cells and rows
    empty_rows: int = 0  # rows of nothing but separators, which were passed over


class Piece(Protocol):
    """A part of a file that can be read apart from the rest, on any worker."""

    @property
    def path(self) -> str: ...

    def batches(self) -> Iterator[Batch]: ...
