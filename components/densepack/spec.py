"""The declaration of which columns are packed, and how."""

import difflib
import math
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from densepack.columns import describe, expand, fold
from densepack.errors import InputError

FLOAT32_MAX = 3.4028234663852886e38

# Lets a setting that takes a list take one bare value too.
OneOrMany = BeforeValidator(
    lambda given: [given] if isinstance(given, str | int | float) else given
)
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], OneOrMany]
Float32 = Annotated[float, Field(ge=-FLOAT32_MAX, le=FLOAT32_MAX, allow_inf_nan=False)]


class Settings(BaseModel):
    """Immutable settings that answer an unknown key with the nearest known one."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = (
                    f"did you mean {near[0]!r}?" if near else f"use {', '.join(cls.model_fields)}"
                )
                raise InputError(f"unknown key {key!r}; {hint}")
        return given


class Columns(Settings):
    """The feature columns: one list, or one list for each channel."""

    columns: Names = ()
    channels: dict[str, Names] = Field(default_factory=dict)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every column, as declared: one channel after the other."""
        return expand(self.columns or [e for entries in self.channels.values() for e in entries])

    @property
    def depth(self) -> int:
        """The number of channels."""
        return len(self.channels) or 1

    @property
    def length(self) -> int:
        """The number of columns in each channel."""
        return len(self.names) // self.depth

    @model_validator(mode="after")
    def _check_columns(self) -> "Columns":
        if bool(self.columns) == bool(self.channels) or not self.names:
            raise InputError('give either columns, such as "1..288", or channels')
        lengths = {name: len(expand(entries)) for name, entries in self.channels.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"channels must be equally long, but their lengths are {lengths}")
        if twice := [name for name, n in Counter(map(fold, self.names)).items() if n > 1]:
            raise InputError(f"named twice: {describe(twice)}; name each column once")
        return self


class Packing(Settings):
    """How gaps are filled, and how values are scaled and shaped."""

    fill: Literal["mean", "median", "linear", "forward"] | Float32 = "mean"
    scale: Literal["z_score", "robust", "min_max", "none"] = "z_score"
    per: Literal["column", "channel", "row"] = "column"
    shape: Annotated[tuple[PositiveInt, ...], OneOrMany] = ()
    mask: bool = False

    @field_validator("scale", "fill", "per", mode="before")
    @classmethod
    def _any_letter_case(cls, given: Any) -> Any:
        return fold(given) if isinstance(given, str) else given


class PackSpec(Columns, Packing):
    """Declares one packed tensor.

    Attributes:
        columns: Names and ranges (`"1..288"`, `["a", "t01..t24"]`), in slot order.
        channels: In place of `columns`, equally long lists by name. They become the last axis.
        fill: What stands in for a gap: `mean`, `median`, `linear` or `forward` along the row,
            or a number in the columns' own units.
        scale: `z_score`, `robust` (median and interquartile range), `min_max` or `none`.
        per: Which values share their statistics: a `column`, a `channel` or a `row`.
        shape: The shape of one packed row. By default `[columns]` or `[length, channels]`.
        mask: Whether to add a tensor of the same shape that is 1 at each gap.
        missing: Values that mean "gap", beside NaN, infinity and absence.
        name: The tensor is `<name>_x` and its mask `<name>_mask_x`.
    """

    missing: Annotated[tuple[Float32, ...], OneOrMany] = ()
    name: str = Field(default="dense", pattern=r"^[A-Za-z][A-Za-z0-9_]*$")

    @property
    def packed_shape(self) -> tuple[int, ...]:
        """The shape of one packed row."""
        return self.shape or ((self.length, self.depth) if self.channels else (self.length,))

    @property
    def key(self) -> str:
        """The packed tensor's feature name."""
        return f"{self.name}_x"

    @property
    def mask_key(self) -> str:
        """The mask's feature name."""
        return f"{self.name}_mask_x"

    @model_validator(mode="after")
    def _check_shape(self) -> "PackSpec":
        shape, slots = list(self.packed_shape), math.prod(self.packed_shape)
        if slots != len(self.names):
            raise InputError(f"shape {shape} has {slots} slots for {len(self.names)} columns")
        if self.depth > 1 and shape[-1] != self.depth:
            raise InputError(f"shape {shape} must end in {self.depth}, the number of channels")
        return self
