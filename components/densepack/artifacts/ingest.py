"""`census.json`: what the ingest counted, and how it read the files.

It lies in the Examples artifact, and in each version so that `predict` reads files the same way.
"""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from densepack.artifacts import migrations
from densepack.artifacts.health import Health
from densepack.artifacts.record import Record
from densepack.artifacts.windows import WindowSpec
from densepack.settings.data import Data
from densepack.settings.format import Format

SPLITS = ("train", "eval")


class Positions(BaseModel):
    """Where a text file keeps its columns, for reading later files that have no header."""

    width: int
    index: dict[str, int]


class TextForm(BaseModel):
    """How a dataset's text files are written. It is decided once, and holds for them all."""

    delimiter: str
    decimal: str | None = None  # None while no number has shown it.
    grouped: bool = False  # Whether thousands are grouped, as in 1,234.


class DateStyle(BaseModel):
    """How a column's dates are written."""

    model_config = ConfigDict(frozen=True)

    format: str | None = None
    day_first: bool | None = None
    # For a time in several columns: whether the first is a year, and whether 5 is 05:00 or 00:05.
    year_first: bool | None = None
    bare_hours: bool | None = None


class IngestRecord(Record):
    """What later steps, and `predict`, need to know of the files that were read."""

    file_name: ClassVar[str] = "census.json"

    rows: dict[str, int]
    unlabelled: int
    classes: dict[str, dict[str, int]]  # By split.
    warnings: list[str]
    notes: list[str] = []  # What was decided or skipped, where that is no cause for worry.
    flat_rows: int = 0  # Rows whose readings are all one value.
    flat_row_names: list[str] = []
    range_rows: list[int] = []  # The rows in each range of a table's files, in order.
    paths: dict[str, str] = {}
    fingerprint: str | None = None
    refitted: bool = False  # In a version's copy, whether its model has learned the eval rows too.

    id: str | tuple[str, ...] | None
    gap_words: tuple[str, ...]
    file_format: Format
    positions: Positions | None
    text_form: TextForm | None = None
    dates: dict[str, DateStyle] = {}
    # The `data` section with all that depends on the files spelled out. The first release did not
    # store it.
    data: Data | None = None
    distinct: dict[str, int] = {}  # The values of each column in the eval rows, up to a bound.

    has_served_rows: bool = False  # Whether the eval rows hold the served model's inputs too.
    served_fault: str | None = None  # Or why those could not be read.
    # The rest is for series.
    window: WindowSpec | None = None
    health: Health | None = None
    trained_until: str | None = None  # The first time that a forecast has not learned.
    mostly_zero: bool = False  # Whether most of the targets of a forecast's training windows are.
    parts: list[tuple[str, ...]] = []  # With totals, the keys of the series that they add up.
    holidays: dict[int, list[str]] = {}  # Their dates, by year.
    closed: list[int] = []  # The periods of the day that a forecast leaves blank.
    # With no time column, only the first readings can tell whether a file starts as this one did.
    opening: dict[str, list[float]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: Any) -> Any:
        return migrations.census(stored)

    @property
    def reading(self) -> str:
        """All that decides how `predict` reads a file, which makes it part of a version."""
        data = {"replace", "units", "flags", "series", "window", "id"}
        keys = dict.fromkeys(["id", "gap_words", "file_format", "positions"], True)
        return self.model_dump_json(include=keys | {"text_form": True, "dates": True, "data": data})
