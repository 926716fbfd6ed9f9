"""The settings for readings in time: `data.series`, `data.window` and `data.labels`."""

import re
import zoneinfo
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveInt, field_validator, model_validator

from densepack.core import frequencies, series_names
from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.core.names import MAX_COLUMNS, clock_range, clock_seconds, describe, expand, fold
from densepack.settings.format import Format
from densepack.settings.section import AnyCase, Float32, Names, OneOrMany, Section

Method = Literal["mean", "sum", "min", "max", "first", "last"]
METHODS = get_args(Method)


HOLIDAY, EVENT = "public holiday", "event"  # The covariates that densepack makes itself.
EVENT_PARTS = ("", " start", " end")
MOST_SMOOTHED = 168  # Exponential smoothing takes no more of a window's history.


class EventFile(Format):
    """A second file that lists events, past and future."""

    path: str
    start: Names = Field(min_length=1, max_length=6)
    end: Names = Field(default=(), max_length=6)
    kind: str | None = None
    date_format: str | None = None


class Series(Section):
    """Where a file keeps its times, its series and its readings."""

    time: Names = Field(default=(), max_length=6)  # Or a date and a clock, or a year, a month...
    key: Names = ()
    static: Names = ()  # Columns that do not change within a series.
    totals: tuple[Names, ...] = ()  # For each level, the columns to sum by.
    values: Names = ()  # The long form: a line for each reading.
    each: Names = ()  # The wide form: a column for each series.
    across: Names = ()  # The day form: a row of consecutive readings.
    every: str | None = None
    start: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    aggregate: Annotated[Method, AnyCase] | dict[str, Annotated[Method, AnyCase]] | None = None
    absent: Float32 | None = None  # The value of a period that has no line.
    corrections: Annotated[Literal["latest"], AnyCase] | None = None  # The later file's line wins.
    differences: Names = ()  # Running totals, of which each period's rise is the reading.
    stamp: Annotated[Literal["start", "end"], AnyCase] = "start"  # Which of them a time names.
    known: Names = ()  # Columns that are known over the horizon.
    holidays: str | None = None
    events: EventFile | None = None
    # The values of each known column that is a category, and the kinds of event. The ingest lists
    # them wherever they are not given.
    categories: dict[str, Annotated[tuple[str, ...], OneOrMany]] = {}

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that describe a series. The wide form adds `series`."""
        return (*self.key_columns, *(("series",) if self.each else ()))

    @property
    def key_columns(self) -> tuple[str, ...]:
        """Those of them that the files hold."""
        return (*expand(self.key), *expand(self.static))

    def without_static(self, key: series_names.Key) -> series_names.Key:
        """Takes a series' cells in `keys`, and returns those that tell it from the others."""
        return key[: len(expand(self.key))] + key[len(self.key_columns) :]

    def identity(self, key: series_names.Key) -> str:
        """Returns the text by which a series is known, whatever its static columns hold."""
        return series_names.identity(self.without_static(key))

    @property
    def levels(self) -> list[tuple[bool, ...]]:
        """For each level of totals, which of `keys` it sums by. The series' own level is none."""
        named = ({*map(fold, expand(level))} for level in self.totals)
        own = {*map(fold, self.without_static(self.keys))}
        levels = (tuple(fold(n) in by for n in self.keys) for by in named if not own <= by)
        return list(dict.fromkeys(levels))

    @property
    def is_across_all(self) -> bool:
        """Whether each row is a series, whose times are the names of the columns."""
        return tuple(map(fold, self.across)) == ("all",) and not self.time

    def columns_of(self, key: series_names.Key) -> tuple[str, ...]:
        """Returns what the files call one series' values."""
        return key[-1:] if self.each else self.channels

    def is_running_total(self, column: str) -> bool:
        """Whether `differences` names one of the values, or a column of the wide form."""
        return not {"all", fold(column)}.isdisjoint(map(fold, expand(self.differences)))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the values that each series has at each time."""
        return expand(self.values) or ("value",)

    @property
    def known_kinds(self) -> dict[str, Literal["category", "number"]]:
        """How each known column is read."""
        return {n: "category" if n in self.categories else "number" for n in expand(self.known)}

    def channels_of(self, covariate: str, part: str = "") -> list[str]:
        """Returns a covariate's name or, for a category, a name for each of its values."""
        values = self.categories.get(covariate, ())
        return [f"{covariate}{part}={value}" for value in values] or [covariate + part]

    @property
    def known_channels(self) -> tuple[str, ...]:
        """The names of all that is known over the horizon. They follow the values in a window."""
        names = [name for column in expand(self.known) for name in self.channels_of(column)]
        names += [HOLIDAY] if self.holidays else []
        names += [n for part in EVENT_PARTS if self.events for n in self.channels_of(EVENT, part)]
        return tuple(names)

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
    def has_dates(self) -> bool:
        """Whether the times are dates, and not step numbers."""
        return not self.every or self.frequency.has_dates

    def method(self, column: str) -> str | None:
        """Returns how `aggregate` combines one column's values, if it says."""
        if not isinstance(self.aggregate, dict):
            return self.aggregate
        return next((how for n, how in self.aggregate.items() if fold(n) == fold(column)), None)

    def check_methods(self, columns: tuple[str, ...]) -> None:
        """Raises unless `aggregate` is unset, or covers all of these columns."""
        if self.aggregate and (left := [name for name in columns if not self.method(name)]):
            raise InputError(f"data.series.aggregate gives no method for {describe(left)}")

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
        if self.is_across_all and not self.key:
            raise InputError("across: all needs a key, which names the series in each row")
        if self.differences and self.absent is not None:
            raise InputError(
                "a running total has no value to give a period with no line; unset absent"
            )
        is_dated = bool(self.time) != bool(self.start) and (self.every or not self.start)
        if not (is_dated or self.is_across_all):
            raise InputError("give time, which names a column, or else both start and every")
        if self.key and not self.time and not self.across:
            raise InputError("key needs a time column, to say where each series' readings lie")
        if self.zone and not self.has_dates:
            raise InputError("step numbers have no timezone")
        return self

    @model_validator(mode="after")
    def _check_totals(self) -> "Series":
        names = [*map(fold, (*self.keys, *self.time, *self.channels))]
        if twice := [name for name in expand(self.static) if names.count(fold(name)) > 1]:
            raise InputError(f"static: {describe(twice)} is also a key, the time or a reading")
        if self.static and not self.key:
            raise InputError("static needs a key, to say which series each value belongs to")
        keys = {*map(fold, self.keys)}
        if others := [n for level in self.totals for n in expand(level) if fold(n) not in keys]:
            raise InputError(f"totals: {describe(others)} is neither in key nor in static")
        if self.totals and not self.levels:
            raise InputError("totals has no level that sums over a key; [[]] is the grand total")
        if self.totals and self.absent:
            raise InputError("with totals, absent can only be 0")
        return self

    @model_validator(mode="before")
    @classmethod
    def _one_message_for_a_method(cls, given: Any) -> Any:
        asked = given.get("aggregate") if isinstance(given, dict) else None
        for method in asked.values() if isinstance(asked, dict) else [asked] * (asked is not None):
            if fold(str(method)) not in METHODS:
                raise InputError(f"aggregate takes {', '.join(METHODS)}, and not {method!r}")
        return given

    @model_validator(mode="after")
    def _check_times(self) -> "Series":
        by_clock = all(clock_range(n) or clock_seconds(n) is not None for n in self.across)
        if self.aggregate and not (self.time and by_clock):
            raise InputError("aggregate needs each reading's time, in a column or in its name")
        if self.stamp == "end" and self.across:
            raise InputError("with across, a row's time is that of its first reading; unset stamp")
        if (self.holidays or self.events) and not self.has_dates:
            raise InputError("holidays and events need times that are dates")
        if self.known and self.across:
            raise InputError("known needs a line for each time, which the day form does not have")
        names = [*map(fold, (*self.channels, *expand(self.each), *self.keys, *self.known_channels))]
        if twice := [name for name in self.known_channels if names.count(fold(name)) > 1]:
            raise InputError(
                f"known: {describe(twice)} is also a reading, a key or another covariate"
            )
        self.check_methods(expand(self.values) or (("value",) if self.across else ()))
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
    min_history: PositiveInt | None = None
    stride: PositiveInt | None = None

    @property
    def whole(self) -> int:
        """How many readings make a window whole. More history is used where a series has it."""
        return min(self.history, self.min_history or self.history)


class LabelFile(Format):
    """A second file that gives days their labels."""

    path: str
    time: str
    default: str | None = None  # The label of a day that the file does not list.
    date_format: str | None = None
