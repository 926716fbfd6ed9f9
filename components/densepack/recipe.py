"""The settings that the steps read: the `data`, `pack`, `model`, `gate` and `checks` sections."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from densepack.columns import describe, expand, fold
from densepack.errors import InputError
from densepack.spec import FLOAT32_MAX, Columns, Names, OneOrMany, Packing, PackSpec, Settings

Task = Literal["classification", "regression", "interval"]

ARCHITECTURES = ("rocket", "linear", "mlp", "conv")
# For each task, the first loss is the default.
LOSSES = {
    "classification": ("cross_entropy",),
    "regression": ("mse", "mae", "capped_mse"),
    "interval": ("iou", "mse"),
}
METRICS = {
    "classification": ("accuracy", "balanced_accuracy", "auc", "log_loss"),
    "regression": ("mae", "rmse", "r2"),
    "interval": ("mean_iou", "accuracy"),
}
LOWER_IS_BETTER = frozenset({"log_loss", "mae", "rmse"})


class Format(Settings):
    """How a text file is written. What is left unset is read off the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        mark = given and {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError("must be one ASCII character, tab or space")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "a".encode(given)
        except LookupError:
            raise InputError(f"{given!r} is unknown; try utf-8, utf-16 or latin-1") from None
        return given


class Split(Settings):
    """How rows are divided between training and evaluation."""

    by: Literal["hash", "order", "date", "group"] = "hash"
    column: str | None = None
    date_format: str | None = None

    @model_validator(mode="after")
    def _check_column(self) -> "Split":
        if (self.by in ("date", "group")) != (self.column is not None):
            raise InputError("a split by date or group takes a column, and the others take none")
        return self


class Data(Columns, Format):
    """The `data` section."""

    label: Annotated[Names, Field(min_length=1)]
    path: str | None = None
    train: str | None = None
    eval: str | None = None
    eval_fraction: float = Field(default=1 / 3, gt=0, lt=1)
    split: Split = Field(default_factory=Split)
    id: str | None = None
    missing: Annotated[tuple[str, ...], OneOrMany] = ()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The label's columns."""
        return expand(self.label)

    @property
    def paths(self) -> dict[str, str]:
        """Those of `path`, `train` and `eval` that are set."""
        return self.model_dump(include={"path", "train", "eval"}, exclude_none=True)

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        """The entries of `missing` that a float32 can hold."""
        return tuple(n for n in map(_number, self.missing) if abs(n) <= FLOAT32_MAX)

    @field_validator("split", mode="before")
    @classmethod
    def _bare_method(cls, given: Any) -> Any:
        return {"by": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_label(self) -> "Data":
        features = set(map(fold, self.names))
        if both := [name for name in self.labels if fold(name) in features]:
            raise InputError(
                f"the label {describe(both)} is among the columns; take it out of them"
            )
        if len(set(map(fold, self.labels))) < len(self.labels):
            raise InputError("label names a column twice")
        if {"dense", "dense_mask"} & set(self.labels):
            raise InputError("a label cannot be called dense or dense_mask, the tensors' names")
        return self


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class Model(Settings):
    """The `model` section."""

    task: Task = "classification"
    architecture: str | None = None
    hidden: Annotated[tuple[PositiveInt, ...], OneOrMany] = (64,)
    epochs: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    seed: int = Field(default=0, ge=0, lt=2**31)
    loss: str | None = None
    loss_cap: PositiveFloat | None = None
    class_weights: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    warm_start: str | None = None
    tflite: bool = False

    @property
    def network(self) -> str:
        """The architecture, with its default applied."""
        if self.architecture:
            return self.architecture
        if "hidden" in self.model_fields_set:
            return "mlp"
        return "conv" if self.task == "interval" else "rocket"

    @property
    def custom_code(self) -> list[str]:
        """The import paths of the user's own model and loss."""
        return [path for path in (self.architecture, self.loss) if path and ":" in path]

    @field_validator("warm_start", mode="before")
    @classmethod
    def _yes_means_served(cls, given: Any) -> Any:
        return {"true": "served", "false": None}.get(str(given).lower(), given)

    @model_validator(mode="after")
    def _check_choices(self) -> "Model":
        for key, known in ("architecture", ARCHITECTURES), ("loss", LOSSES[self.task]):
            given = getattr(self, key)
            if given and ":" not in given and given not in known:
                choices = f"{', '.join(known)} or package.module:function"
                raise InputError(f"{key} {given!r} is unknown for {self.task}; use {choices}")
        if self.task == "interval" and self.architecture == "rocket":
            raise InputError("rocket pools positions away, so it cannot find an interval; use conv")
        if self.class_weights and self.task != "classification":
            raise InputError("class_weights is for classification only")
        if self.loss_cap and self.loss != "capped_mse":
            raise InputError("loss_cap is for loss: capped_mse only")
        return self


class Limit(Settings):
    """The gate on one metric. `worse_by` is measured against the served model."""

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    worse_by: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _check_some(self) -> "Limit":
        if not self.model_dump(exclude_none=True):
            raise InputError("give min, max or worse_by")
        return self


class Checks(Settings):
    """The `checks` section."""

    on_drift: Literal["warn", "stop"] = "warn"


class Recipe(Settings):
    """What to read, how to pack it, what to train and how to judge the result."""

    data: Data
    pack: Packing = Field(default_factory=Packing)
    model: Model = Field(default_factory=Model)
    gate: dict[str, Limit] = Field(default_factory=dict)
    checks: Checks = Field(default_factory=Checks)

    @classmethod
    def from_custom_config(cls, custom_config: dict[str, Any] | None) -> "Recipe":
        """Reads densepack's sections of a `custom_config`, which may hold others too."""
        sections = (custom_config or {}).items()
        return cls.model_validate(
            {key: value for key, value in sections if key in cls.model_fields}
        )

    @cached_property
    def spec(self) -> PackSpec:
        """The packed tensor that `data` and `pack` declare together."""
        return PackSpec(
            columns=self.data.columns,
            channels=self.data.channels,
            missing=self.data.missing_numbers,
            **self.pack.model_dump(),
        )

    @model_validator(mode="after")
    def _check_sections_agree(self) -> "Recipe":
        _ = self.spec
        task, labels = self.model.task, len(self.data.labels)
        if task == "classification" and labels > 1:
            raise InputError("several label columns need model.task: regression or interval")
        if task == "interval" and labels != 2:
            raise InputError("model.task: interval needs data.label: [start, end]")
        if unknown := [name for name in self.gate if name not in METRICS[task]]:
            known = ", ".join(METRICS[task])
            raise InputError(f"gate: {unknown[0]!r} is not a metric of {task}; use {known}")
        return self
