"""The settings of a job, as the user gave them."""

import difflib
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, field_serializer, field_validator, model_validator

from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.settings.data import PATH_KEYS, Data
from densepack.settings.judging import CALENDAR_PARTS, Checks, Evaluation, Limit
from densepack.settings.model import DefaultLoss, Model, is_own_code
from densepack.settings.packing import Packing, PackSpec
from densepack.settings.section import AnyCase, Section, explained, merged
from densepack.settings.series import Window

if TYPE_CHECKING:
    from densepack.tasks.base import Task

_OF_TOTALS = (None, (None, None), (0, None))  # The bounds that a sum keeps.


class Settings(Section):
    """What to read, how to pack it, what to train and how to judge the result.

    Each section may be given as a mapping with the keys of a config. Wrong settings raise
    `InputError`.
    """

    data: Data
    pack: Packing = Field(default_factory=Packing)
    model: Model = Field(default_factory=Model)
    gate: dict[Annotated[str, AnyCase], Limit] | None = Field(default_factory=dict)  # `none`
    evaluation: Evaluation = Field(default_factory=Evaluation)
    checks: Checks = Field(default_factory=Checks)

    def __init__(self, **sections: Any) -> None:
        with explained():
            super().__init__(**sections)

    @classmethod
    def of(cls, given: "Settings | Mapping[str, Any] | None") -> "Settings":
        """Returns settings as they are, or densepack's sections of a mapping that holds others."""
        if isinstance(given, Settings):
            return given
        if not isinstance(given := given or {}, Mapping):
            raise InputError(f"give settings or a mapping, not {given!r:.60}; see load_config")
        known = list(Settings.model_fields)
        for key in given.keys() - known:
            if near := difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=0.8):
                warnings.warn(f"{key!r} is ignored; did you mean {near[0]!r}?", stacklevel=2)
        return Settings(**{key: given[key] for key in known if key in given})

    def custom_config(self, *sections: str) -> dict[str, Any]:
        """Returns JSON values for a stock component's `custom_config`, which `of` reads back.

        Args:
            sections: The sections to give beside `data` and the task. By default, all of them.
                The fewer a step gets, the fewer changes make it run again.
        """
        chosen = {"data", *(sections or Settings.model_fields)}
        dump = self.model_dump(mode="json", include=chosen)
        dump["data"] = {key: value for key, value in dump["data"].items() if key not in PATH_KEYS}
        # A gate on coverage is valid only beside the quantiles, and the default one weighs classes.
        needed = {"task", "quantiles", "class_weights"} if "gate" in chosen else {"task"}
        if self.model.pretrained:  # It decides how long the windows are, and how many are judged.
            needed.add("pretrained")
        if "gate" in chosen and self.data.horizon and not is_own_code(self.model.loss):
            needed.add("loss")  # A forecast of the mean is judged by its squared errors.
        return {"model": self.model.model_dump(mode="json", include=needed)} | dump

    def as_config(self) -> dict[str, Any]:
        """Returns the sections as a config would give them, without the keys that are unset."""
        dump = self.model_dump(
            mode="json", include=set(Settings.model_fields), exclude_defaults=True
        )
        named = {key: str(getattr(self.model, key)) for key in ("task", "architecture", "loss")}
        dump["model"] = named | dump.get("model", {}) | named
        dump["data"].pop("channels", None)
        if self.data.channels:
            dump["data"]["channels"] = {n: list(c) for n, c in self.data.channels.items()}
        return dump

    @property
    def task(self) -> "type[Task]":
        """The class of the task."""
        return _task_named(self.model.task)

    @property
    def has_totals(self) -> bool:
        """Whether sums of the series are forecast too."""
        return bool(self.data.series and self.data.series.totals)

    @property
    def limits(self) -> dict[str, Limit]:
        """The limits that the user has set, by metric."""
        return self.gate or {}

    @property
    def must_match_naive(self) -> bool:
        """Whether the default gate's first half applies. Any `min` or `max` replaces it."""
        has_own = any((limit.min, limit.max) != (None, None) for limit in self.limits.values())
        return self.gate is not None and not has_own

    @property
    def must_match_served(self) -> bool:
        """Whether its second half applies. Any `worse_by` replaces that."""
        has_own = any(limit.worse_by is not None for limit in self.limits.values())
        return self.gate is not None and not has_own

    @cached_property
    def spec(self) -> PackSpec:
        """The packed tensor that `data` and `pack` declare together."""
        return PackSpec(
            columns=self.data.readings.columns,
            channels=self.data.readings.channels,
            missing=self.data.missing_numbers,
            **self.pack.model_dump(),
        )

    @property
    def slice_columns(self) -> dict[str, str]:
        """For each slice, the column that it is taken from. A calendar part comes from a time."""
        data = self.data
        known = {fold(name): name for name in (*data.ids, *data.side_features, *data.labels)}
        times = (data.series.time_feature,) if data.series else data.features_of("calendar")
        parts = dict.fromkeys(CALENDAR_PARTS, times[0]) if times else {}
        names = (name for name in self.evaluation.slices if not self.channels_named(name))
        return {name: (parts | known).get(fold(name), name) for name in names}

    @property
    def slices_ahead(self) -> dict[str, str]:
        """The slices that also go by the time that is forecast, under their titles."""
        columns = self.slice_columns
        return {
            f"forecast {name}": name
            for name in self.evaluation.slices
            if self.data.horizon and (name not in columns or fold(name) != fold(columns[name]))
        }

    def channels_named(self, name: str) -> list[str]:
        """Returns a known covariate's channels, of which a category has one for each value."""
        known = self.data.series.known_channels if self.data.series else ()
        return [channel for channel in known if fold(channel.partition("=")[0]) == fold(name)]

    @field_validator("gate", mode="before")
    @classmethod
    def _none_is_no_gate(cls, given: Any) -> Any:
        if isinstance(given, str) and fold(given) != "none":
            raise InputError("must be none, or limits such as {accuracy: {min: 0.8}}")
        return None if isinstance(given, str) else given

    @field_serializer("gate", mode="wrap")
    def _no_gate_is_none(self, gate: Any, serialized: Callable[[Any], Any]) -> Any:
        """In a config, `null` unsets a key, which would bring the default gate back."""
        return "none" if gate is None else serialized(gate)

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        forecasts = isinstance(_key(given.get("data"), "window"), Mapping | Window)
        name = _key(given.get("model"), "task") or ("forecast" if forecasts else "classification")
        with explained("model: "):
            task = _task_named(name)
        model = given.get("model") or {}
        layered = isinstance(model, Mapping) and "hidden" in model
        architecture = "mlp" if layered else task.architectures[0]
        defaults = {"task": name, "architecture": architecture, "hidden": task.hidden}
        filled = merged({"model": defaults, "pack": task.packing}, given)
        if isinstance(filled["model"], Mapping) and not filled["model"].get("loss"):
            loss = DefaultLoss(task.losses[0]) if task.looks_ahead else task.losses[0]
            filled["model"] = {**filled["model"], "loss": loss}
        return filled

    @model_validator(mode="after")
    def _check_model_suits_task(self) -> "Settings":
        model, task = self.model, self.task
        choices = [("architecture", name, task.architectures) for name in model.architectures]
        for key, given, known in (*choices, ("loss", model.loss, task.losses)):
            if not is_own_code(given) and given not in known:
                raise InputError(
                    f"model: {key} {given!r} is unknown for {model.task}; "
                    f"use {', '.join(known)} or package.module:function"
                )
        for key in "class_weights", "quantiles", "bounds", "pretrained":
            if getattr(model, key) and key not in task.options:
                raise InputError(f"model: {key} does not apply to {model.task}")
        return self

    @model_validator(mode="after")
    def _check_sections_agree(self) -> "Settings":
        if self.data.width_is_known:
            _ = self.spec
        if self.data.horizon and not self.task.looks_ahead:
            raise InputError(f"a window with a horizon is for a forecast, not {self.model.task}")
        self.task.check(self.data, self.pack, self.model)
        if self.has_totals and self.model.bounds not in _OF_TOTALS:
            raise InputError("with totals, model.bounds can only be [0, null], which a sum keeps")
        if "coverage" in self.limits and self.task.looks_ahead and len(self.model.quantiles) < 2:
            raise InputError("a gate on coverage needs at least two model.quantiles")
        if unknown := [name for name in self.limits if name not in self.task.metrics]:
            known = ", ".join(self.task.metrics)
            raise InputError(
                f"gate: {unknown[0]!r} is not a metric of {self.model.task}; use {known}"
            )
        if not self.evaluation.slices and any(limit.slices for limit in self.limits.values()):
            raise InputError("a gate with slices: true needs evaluation.slices")
        if self.model.tflite and (texts := self.data.features_of("category", "calendar")):
            raise InputError(
                f"model.tflite cannot go with the side feature {texts[0]!r}, because TFLite has "
                "no built-in ops for text; unset it, or set that feature to none"
            )
        return self


def _task_named(name: Any) -> "type[Task]":
    from densepack import tasks  # They load NumPy and Arrow, which `--help` must not wait for.

    return tasks.named(name)


def _key(section: Any, name: str) -> Any:
    """Reads a key of a section that may or may not have been validated yet."""
    return section.get(name) if isinstance(section, Mapping) else getattr(section, name, None)
