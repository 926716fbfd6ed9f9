"""The `data` section."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer, field_validator, model_validator

from densepack.core import durations, spelling
from densepack.core.errors import InputError
from densepack.core.frequencies.fixed import Fixed
from densepack.core.names import clock_range, describe, expand, fold, identifier, list_items
from densepack.settings.format import Format
from densepack.settings.packing import ColumnList
from densepack.settings.section import FLOAT32_MAX, AnyCase, Float32, Names, OneOrMany, Section
from densepack.settings.series import LabelFile, Series, Window

FeatureKind = Literal["category", "number", "calendar"]
PATH_KEYS = ("path", "train", "eval")


class Split(Section):
    """How rows are divided between training and evaluation."""

    by: Annotated[Literal["hash", "order", "date", "group"], AnyCase] = "hash"
    column: str | None = None
    at: str | None = None
    until: str | None = None  # Where a forecast's eval period ends.
    date_format: str | None = None


class Data(ColumnList, Format):
    """What to read, and which columns mean what."""

    label: Names = ()
    label_type: Annotated[Literal["auto", "text"], AnyCase] = "auto"
    path: str | None = None
    train: str | None = None
    eval: str | None = None
    eval_fraction: float = Field(default=1 / 3, gt=0, lt=1)
    split: Split = Field(default_factory=Split)
    id: str | tuple[str, ...] | None = None
    features: dict[str, Annotated[FeatureKind | Literal["none"], AnyCase]] = {}
    missing: Annotated[tuple[str, ...], OneOrMany] = ()
    not_missing: Annotated[tuple[Float32, ...], OneOrMany] = ()  # Though they look like markers.
    replace: dict[str, Float32] = {}
    units: dict[str, str] = {}  # By column, what stands before or after each of its numbers.
    flags: str = Field(default="", pattern="^[a-zA-Z]*$")  # Letters that may follow a number.
    date_format: str | None = None  # Of the calendar features, and of a split by date.
    series: Series | None = None
    window: Annotated[Window | Literal["day"] | None, AnyCase] = None
    label_file: LabelFile | None = Field(default=None, alias="labels")

    @property
    def paths(self) -> dict[str, str]:
        """Those of `path`, `train` and `eval` that are set."""
        return {key: getattr(self, key) for key in PATH_KEYS if getattr(self, key)}

    @property
    def other_paths(self) -> dict[str, str]:
        """The files of labels and of events, by their keys."""
        events = self.series.events if self.series else None
        files = {"data.labels.path": self.label_file, "data.series.events.path": events}
        return {key: file.path for key, file in files.items() if file}

    @property
    def horizon(self) -> int:
        """How many steps ahead are forecast, which is 0 for any other task."""
        return self.window.horizon if isinstance(self.window, Window) else 0

    @property
    def stride(self) -> int | None:
        """Which of a forecast's windows are used, if the user has chosen that."""
        return self.window.stride if isinstance(self.window, Window) else None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The label's columns. For a forecast, these are the values that it predicts."""
        if not (self.series and self.horizon):
            return expand(self.label)
        by_name = {fold(name): name for name in self.series.channels}
        return tuple(by_name.get(fold(n), n) for n in expand(self.label)) or self.series.channels

    @cached_property
    def readings(self) -> ColumnList:
        """The columns that are packed. A window of a series has `flow[0]`, `flow[1]` and so on."""
        if not self.series:
            return ColumnList(columns=self.columns, channels=self.channels)
        if isinstance(self.window, Window):
            length = self.window.history
        else:
            length = durations.DAY // self.series.frequency.step if self.series.every else 1
        ranges: dict[str, Names] = {
            name: (list_items(name, length),)
            for name in (*self.series.channels, *self.series.known_channels)
        }
        return (
            ColumnList(channels=ranges)
            if len(ranges) > 1
            else ColumnList(columns=ranges.popitem()[1])
        )

    @property
    def width_is_known(self) -> bool:
        """False while the number of readings in a row may depend on what the files hold."""
        if self.series:
            has_more_channels = self.series.known or self.series.events  # One for each category.
            return bool(self.horizon or self.series.every) and not has_more_channels
        groups = self.channels.values() or [self.columns]
        return not any(len(expand(g)) == 1 or any(map(clock_range, g)) for g in groups)

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns that `predict` copies to its output."""
        if self.series:
            return self.series.keys
        return (self.id,) if isinstance(self.id, str) else self.id or ()

    @cached_property
    def side_features(self) -> dict[str, FeatureKind]:
        """The kind of each side feature, in order of name. A series adds its keys and its time."""
        kinds: dict[str, FeatureKind | Literal["none"]] = {}
        if self.series:
            kinds = dict.fromkeys(self.series.keys, "category")
            kinds[self.series.time_feature] = "calendar" if self.series.has_dates else "none"
        spelled = {fold(name): name for name in (*kinds, *self.ids)}
        kinds |= {spelled.get(fold(name), name): kind for name, kind in self.features.items()}
        return {name: kind for name, kind in sorted(kinds.items()) if kind != "none"}

    def features_of(self, *kinds: FeatureKind) -> tuple[str, ...]:
        """Returns the names of the side features of some kinds."""
        return tuple(name for name, kind in self.side_features.items() if kind in kinds)

    def class_name(self, cell: str, decimal: str | None = None) -> str:
        """Returns the class that a label's cell means, or empty text if it is blank."""
        return spelling.class_name(cell, decimal, exact=self.label_type == "text")

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        """The entries of `missing` that a float32 can hold."""
        return tuple(n for n in map(_number, self.missing) if abs(n) <= FLOAT32_MAX)

    @property
    def missing_in_features(self) -> dict[str, tuple[float, ...]]:
        """The same, for each feature that is a number."""
        known = self.series.known_kinds if self.series else {}
        numbers = (*self.features_of("number"), *(n for n in known if known[n] == "number"))
        return dict.fromkeys(numbers, self.missing_numbers)

    @property
    def gap_words(self) -> tuple[str, ...]:
        """The entries of `missing` that are not numbers."""
        return tuple(word for word in self.missing if not spelling.is_number(word))

    @field_serializer("channels", when_used="json")
    def _in_ordered_form(self, channels: dict[str, Names]) -> list[dict[str, Names]]:
        """TFX sorts the keys of a `custom_config`, but it leaves a list in its order."""
        return [{name: entries} for name, entries in channels.items()]

    @model_validator(mode="before")
    @classmethod
    def _default_split(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        split = given.get("split") or {}
        split = {"by": split} if isinstance(split, str) else split
        if isinstance(split, Mapping) and (given.get("series") or split.get("at")):
            split = {"by": "date", **split}
        return {**given, "split": split}

    @field_validator("window", mode="before")
    @classmethod
    def _one_message_for_a_window(cls, given: Any) -> Any:
        if isinstance(given, str) and fold(given) != "day":
            raise InputError("must be day, or a section such as {history: 288, horizon: 12}")
        return Window.model_validate(given) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _check(self) -> "Data":
        if self.series:
            self._check_series(self.series)
        else:
            self._check_table()
        if self.where and any(not path.startswith("bq://") for path in self.paths.values()):
            raise InputError("where is for a BigQuery table, and cannot choose the rows of a file")
        if not self.labels:
            raise InputError("label is required")
        if len(set(map(fold, self.labels))) < len(self.labels):
            raise InputError("label names a column twice")
        if {"dense", "dense_mask"} & {*self.labels, *self.side_features}:
            raise InputError("dense and dense_mask are the tensors' names; rename that column")
        taken = set(map(fold, (*self.readings.names, *self.labels)))
        if both := [name for name in self.side_features if fold(name) in taken]:
            raise InputError(f"the feature {describe(both)} is also a reading or the label")
        if len({fold(identifier(name)) for name in self.side_features}) < len(self.side_features):
            raise InputError("two features differ only in punctuation or letter case; rename one")
        if self.split.by == "order" and not self.series and (self.path or "").startswith("bq://"):
            raise InputError("the rows of a BigQuery table have no order; split by date instead")
        if self.split.until and not self.horizon:
            raise InputError("split.until is for a forecast")
        if self.split.at and self.split.by != "date":
            raise InputError("split.at goes with a split by date")
        return self

    def _check_table(self) -> None:
        if self.window or self.label_file:
            raise InputError("window and labels go with series")
        self.check_names()
        readings = set(map(fold, self.names))
        for role, names in ("label", self.labels), ("id", self.ids):
            if both := [name for name in names if fold(name) in readings]:
                raise InputError(
                    f"the {role} {describe(both)} is among the columns; take it out of them"
                )
        if (self.split.by in ("date", "group")) != (self.split.column is not None):
            raise InputError("a split by date or group takes a column, and the others take none")

    def _check_series(self, series: Series) -> None:
        if self.columns or self.channels or self.id:
            raise InputError("series takes the place of columns, channels and id")
        if self.eval and (self.split.at or self.split.by != "date" or not series.time):
            raise InputError("train and eval need a time column, and take the place of split")
        if not self.window:
            raise InputError("series needs window: {history: ..., horizon: ...} or window: day")
        if series.totals and not self.horizon:
            raise InputError("totals are for a forecast")
        if series.known_channels:
            self._check_known(series)
        if self.horizon:
            if self.split.by not in ("date", "order"):
                raise InputError("a forecast is split by date, because any other split would leak")
            if self.label_file:
                raise InputError("labels goes with window: day")
            if unknown := [name for name in self.labels if name not in series.channels]:
                raise InputError(
                    f"a forecast's label picks among the series' values "
                    f"({describe(series.channels)}), and {describe(unknown)} is not one"
                )
        elif series.every and not _divides_a_day(series):
            raise InputError(f"window: day needs a step that divides a day, unlike {series.every}")
        if self.split.by == "group" and self.split.column not in series.keys:
            raise InputError("a split of series by group takes one of their keys as its column")

    @property
    def optional_columns(self) -> list[bool]:
        """Which of the packed columns lie before `window.min_history`, where gaps are ordinary."""
        length = self.readings.length
        older = length - self.window.whole if isinstance(self.window, Window) else 0
        return [place < older for place in range(length)] * self.readings.depth

    def _check_known(self, series: Series) -> None:
        if not isinstance(self.window, Window):
            raise InputError("known, holidays and events are for a forecast; use data.features")
        if self.window.whole < self.horizon:
            key = "history" if self.window.history < self.horizon else "min_history"
            raise InputError(f"with known covariates, window.{key} must be at least the horizon")
        if both := [
            name for name in series.known_kinds if fold(name) in map(fold, self.side_features)
        ]:
            raise InputError(f"{describe(both)} is known, so take it out of data.features")
        if {0, 1} & {*self.missing_numbers}:
            raise InputError(
                "missing cannot list 0 or 1 beside known covariates, since it would make gaps of "
                "their flags; blank those readings in the file"
            )


def _divides_a_day(series: Series) -> bool:
    return type(series.frequency) is Fixed and not durations.DAY % series.frequency.step


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
