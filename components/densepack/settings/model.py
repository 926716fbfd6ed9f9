"""The `model` section."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
    field_validator,
    model_validator,
)

from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.settings.section import AnyCase, Float32, OneOrMany, Section

Layers = Annotated[tuple[PositiveInt, ...], OneOrMany]
Quantile = Annotated[float, Field(gt=0, lt=1)]


def is_own_code(name: str) -> bool:
    """Whether an architecture or a loss is the user's own, given as `package.module:function`."""
    return ":" in name


def is_on_the_hub(pretrained: str) -> bool:
    """Whether a pretrained model is given by a name such as `amazon/chronos-2`, not as a folder."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", pretrained))


class Range(Section):
    """Any value between two bounds, which is tried evenly in its logarithm."""

    min: PositiveFloat
    max: PositiveFloat

    @model_validator(mode="after")
    def _check_order(self) -> "Range":
        if self.min >= self.max:
            raise InputError("min must be below max")
        return self


class Space(Section):
    """The values that tuning may give to keys of the `model` section."""

    architecture: tuple[str, ...] = ()
    hidden: tuple[Layers, ...] = ()
    learning_rate: tuple[PositiveFloat, ...] | Range = ()
    batch_size: tuple[PositiveInt, ...] | Range = ()
    epochs: tuple[PositiveInt, ...] | Range = ()


class Tune(Section):
    """The `model.tune` section."""

    trials: int = Field(default=12, gt=0, le=1000)
    space: Space | None = None


class DefaultLoss(str):
    """A loss that the user did not choose, so that the data may still call for another."""


def _kept_as_default(given: Any, validated: Callable[[Any], str]) -> str:
    return given if isinstance(given, DefaultLoss) else validated(given)


def _unset_if_default(loss: str) -> str:
    return "" if isinstance(loss, DefaultLoss) else loss


class Model(Section):
    """What to train. `Settings` fills in the task's defaults, and checks the names against it."""

    task: Annotated[str, AnyCase] = "classification"
    architecture: str = ""
    hidden: Layers = (64,)
    epochs: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    seed: int = Field(default=0, ge=0, lt=2**31)
    loss: Annotated[
        str, WrapValidator(_kept_as_default), PlainSerializer(_unset_if_default, when_used="json")
    ] = ""
    loss_cap: PositiveFloat | None = None
    class_weights: Annotated[Literal["balanced"] | dict[str, PositiveFloat] | None, AnyCase] = None
    quantiles: Annotated[tuple[Quantile, ...], OneOrMany, Field(max_length=25)] = ()
    bounds: tuple[Float32 | None, Float32 | None] | None = None
    pretrained: str | None = Field(default=None, min_length=1)
    refit: bool = False
    warm_start: str | None = None
    tflite: bool = False
    tune: Tune | None = None

    @property
    def architectures(self) -> tuple[str, ...]:
        """The architecture, and any others that tuning may choose."""
        tuned = self.tune.space.architecture if self.tune and self.tune.space else ()
        return self.architecture, *tuned

    @property
    def custom_code(self) -> list[str]:
        """The import paths of the user's own model and loss."""
        return list(filter(is_own_code, (self.architecture, self.loss, *self.architectures[1:])))

    @field_validator("architecture", "loss")
    @classmethod
    def _built_in_names_in_any_case(cls, given: str) -> str:
        return given if is_own_code(given) or given == fold(given) else fold(given)

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, given: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(given)))

    @field_validator("bounds", mode="before")
    @classmethod
    def _two_ends(cls, given: Any) -> Any:
        """Inside a list, a config's `null` arrives as text."""
        if given is None:
            return None
        if not isinstance(given, list | tuple) or len(given) != 2:
            raise InputError("must be a lower and an upper bound, such as [0, 100] or [0, null]")
        return [None if str(end).lower() in ("null", "~", "none", "") else end for end in given]

    @field_validator("warm_start", mode="before")
    @classmethod
    def _yes_means_served(cls, given: Any) -> Any:
        words = {"true": "served", "served": "served", "false": None}
        return words.get(str(given).lower(), given)

    @field_validator("tune", mode="before")
    @classmethod
    def _yes_means_defaults(cls, given: Any) -> Any:
        return {"true": {}, "false": None}.get(str(given).lower(), given)

    @model_validator(mode="after")
    def _check_choices(self) -> "Model":
        if self.loss_cap and self.loss != "capped_mse":
            raise InputError("loss_cap is for loss: capped_mse only")
        low, high = self.bounds or (None, None)
        if low is not None and high is not None and low >= high:
            raise InputError("the lower of the bounds must come first")
        if self.pretrained and (self.tflite or any(map(is_own_code, self.architectures))):
            raise InputError("pretrained goes neither with tflite nor with a model of your own")
        if self.tune and self.warm_start:
            raise InputError("tune starts each trial afresh, so it cannot go with warm_start")
        return self
