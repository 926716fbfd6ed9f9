"""The settings for readings in time: `data.series`, `data.window` and `data.labels`."""

import re
import zoneinfo
from datetime import datetime, tzinfo

from pydantic import Field, PositiveInt, field_validator, model_validator

from densepack.core import frequencies
from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.core.names import MAX_COLUMNS, expand, fold
from densepack.settings.format import Format
from densepack.settings.section import Names, Section


class Series(Section):
    """Where a file keeps its times, its series and its readings."""

    time: Names = Field(default=(), max_length=6)  # Or a date and a clock, or a year, a month...
    key: Names = ()
    values: Names = ()  # The long form: a line for each reading.
    each: Names = ()  # The wide form: a column for each series.
    across: Names = ()  # The day form: a row of consecutive readings.
    every: str | None = None
    start: str | None = None
    date_format: str | None = None
    timezone: str | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell one series from another. The wide form adds `series`."""
        return (*expand(self.key), *(("series",) if self.each else ()))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the values that each series has at each time."""
        return expand(self.values) or ("value",)

    @property
    def time_feature(self) -> str:
        """The name of the covariate that holds a window's time."""
        return self.time[0] if self.time else "time"

    @property
    def frequency(self) -> Frequency:
        """What `every` means, once it is known."""
        assert self.every, "the step has not been read off the data yet"
        return frequencies.named(self.every)

    @property
    def zone(self) -> tzinfo | None:
        """The time zone in which days and weekdays are counted."""
        return zone_named(self.timezone)

    @field_validator("every")
    @classmethod
    def _one_spelling(cls, given: str | None) -> str | None:
        return given and frequencies.named(given).name

    @model_validator(mode="after")
    def _check_form(self) -> "Series":
        if sum(map(bool, (self.values, self.each, self.across))) != 1:
            raise InputError(
                "give one of values (a line for each reading), each (a column for each series) "
                "and across (a row of consecutive readings)"
            )
        if bool(self.time) == bool(self.start) or (self.start and not self.every):
            raise InputError("give time, which names a column, or else both start and every")
        if self.key and not self.time:
            raise InputError("key needs a time column, to say where each series' readings lie")
        _ = self.zone
        return self


def zone_named(name: str | None) -> tzinfo | None:
    """Returns the zone that a name or an offset from UTC means."""
    if not name:
        return None
    if re.fullmatch(r"[-+]\d\d:\d\d", name):
        return datetime.strptime(name, "%z").tzinfo
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in zoneinfo.available_timezones():
            if fold(known) == fold(name):
                return zoneinfo.ZoneInfo(known)
    raise InputError(f"timezone {name!r} is unknown; write it like Australia/Melbourne or +10:00")


class Window(Section):
    """A forecast's readings in and readings out."""

    history: int = Field(gt=0, le=MAX_COLUMNS)
    horizon: int = Field(gt=0, le=2000)
    stride: PositiveInt | None = None


class LabelFile(Format):
    """A second file that gives days their labels."""

    path: str
    time: str
    default: str | None = None  # The label of a day that the file does not list.
    date_format: str | None = None
