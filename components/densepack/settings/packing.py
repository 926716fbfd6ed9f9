"""The declaration of which columns are packed, and how."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from densepack.core.errors import InputError
from densepack.core.names import describe, expand, fold
from densepack.settings.section import AnyCase, Float32, Names, OneOrMany, Section, explained

Fill = Literal["mean", "median", "linear", "forward"]
Scale = Literal["z_score", "robust", "min_max", "none"]
Per = Literal["column", "channel", "row"]


class ColumnList(Section):
    """The columns of readings: one list, or one list for each channel."""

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

    @field_validator("channels", mode="before")
    @classmethod
    def _from_ordered_form(cls, given: Any) -> Any:
        """Takes a list of one-entry mappings too, whose order survives any sorting of keys."""
        if isinstance(given, list | tuple) and all(isinstance(item, Mapping) for item in given):
            return {name: entries for item in given for name, entries in item.items()}
        return given

    def check_names(self) -> None:
        """Raises unless the columns are declared in one way, and each of them once."""
        if bool(self.columns) == bool(self.channels) or not self.names:
            raise InputError('give either columns, such as "1..288", or channels')
        if twice := [name for name, n in Counter(map(fold, self.names)).items() if n > 1]:
            raise InputError(f"named twice: {describe(twice)}; name each column once")


class Packing(Section):
    """How gaps are filled, and how values are scaled and shaped."""

    fill: Annotated[Fill | Float32, AnyCase] = "mean"
    scale: Annotated[Scale, AnyCase] = "z_score"
    per: Annotated[Per, AnyCase] = "column"
    shape: Annotated[tuple[PositiveInt, ...], OneOrMany] = ()
    mask: bool = False


class PackSpec(ColumnList, Packing):
    """Declares one packed tensor. A wrong declaration raises `InputError`.

    Attributes:
        columns: Names and ranges (`"1..288"`, `["a", "t01..t24"]`), in the order of the tensor.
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

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            columns: str | Sequence[str | int] = (),
            channels: Mapping[str, str | Sequence[str | int]] = {},
            fill: Fill | float = "mean",
            scale: Scale = "z_score",
            per: Per = "column",
            shape: int | Sequence[int] = (),
            mask: bool = False,
            missing: float | Sequence[float] = (),
            name: str = "dense",
        ) -> None: ...

    else:

        def __init__(self, **given: Any) -> None:
            with explained():
                super().__init__(**given)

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

    @property
    def keys(self) -> list[str]:
        """The feature names of the tensor and, if there is one, its mask."""
        return [self.key, self.mask_key] if self.mask else [self.key]

    @model_validator(mode="after")
    def _check_shape(self) -> "PackSpec":
        self.check_names()
        lengths = {name: len(expand(entries)) for name, entries in self.channels.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"channels must be equally long, but their lengths are {lengths}")
        shape, positions = list(self.packed_shape), math.prod(self.packed_shape)
        if positions != len(self.names):
            raise InputError(f"shape {shape} has {positions} slots for {len(self.names)} columns")
        if self.depth > 1 and shape[-1] != self.depth:
            raise InputError(f"shape {shape} must end in {self.depth}, the number of channels")
        return self
