"""What a file format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from densepack.reading.cells import Converter
from densepack.reading.heading import Heading
from densepack.reading.request import Batch, Request

PREVIEW_ROWS = 300


class FileRange(Protocol):
    """A part of a file that can be read apart from the rest, on any worker."""

    @property
    def path(self) -> str:
        """The file's path."""

    def batches(self, convert: Converter) -> Iterator[Batch]:
        """Yields the rows, a bounded number at a time."""


class Table(ABC):
    """An opened file. Opening raises `EmptyFile` if it has no rows."""

    heading: Heading
    horizon: int | None = None  # How many steps the file itself says to forecast.
    notes: Sequence[str] = ()  # What was skipped or decided, for the user to know.

    def __init__(self, path: str, request: Request) -> None:
        self.path = path

    @staticmethod
    def recognises(start: bytes) -> bool:
        """Whether a file that starts with these bytes, once decompressed, has this format."""
        return False

    @abstractmethod
    def preview(self, column: int) -> list[str]:
        """Returns the first cells of a column, as text."""

    @abstractmethod
    def ranges(self, request: Request) -> Sequence[FileRange]:
        """Finds the requested columns, and cuts the file into parts."""


def as_text(column: pa.Array) -> list[str]:
    """Returns the cells of a typed column as a text file would hold them."""

    def spelled(value: object) -> str:
        if isinstance(value, list):
            return (
                spelled(value[0])
                if len(value) == 1
                else " ".join(spelled(v) or "nan" for v in value)
            )
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return "" if value is None else str(value)

    return list(map(spelled, column.to_pylist()))
