"""The base of every section of the settings, and the wording of their errors."""

import difflib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from densepack.core.errors import InputError
from densepack.core.names import fold

FLOAT32_MAX = 3.4028234663852886e38

# Lets a setting that takes a list take one bare value too.
OneOrMany = BeforeValidator(
    lambda given: [given] if isinstance(given, str | int | float) else given
)
# Lets a choice among fixed words be typed in any letter case.
AnyCase = BeforeValidator(lambda given: fold(given) if isinstance(given, str) else given)
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], OneOrMany]
Float32 = Annotated[float, Field(ge=-FLOAT32_MAX, le=FLOAT32_MAX, allow_inf_nan=False)]

_S = TypeVar("_S", bound="Section")
# While one thread builds a deferred validator, pydantic 2.11 gives other threads the base class's.
_BUILDING = threading.RLock()


class Section(BaseModel):
    """Immutable settings that answer an unknown key with the nearest known one."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, defer_build=True, serialize_by_alias=True
    )

    @classmethod
    def model_validate(cls: type[_S], obj: Any, **options: Any) -> _S:
        """Returns the settings that a mapping holds, or raises `InputError`."""
        with explained(), _BUILDING:
            return super().model_validate(obj, **options)

    def changed(self: _S, **changes: Any) -> _S:
        """Returns a copy with some keys replaced, validated anew."""
        fields = type(self).model_fields
        current = {field.alias or name: getattr(self, name) for name, field in fields.items()}
        return self.model_validate(current | changes)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, Mapping) else ():
            if key not in known:
                near = difflib.get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean {near[0]!r}?" if near else f"use {', '.join(known)}"
                raise InputError(f"unknown key {key!r}; {hint}")
        return given


@contextmanager
def explained(prefix: str = "") -> Iterator[None]:
    """Turns pydantic's error into an `InputError` with a line for each fault, after the prefix."""
    try:
        yield
    except (ValidationError, InputError) as error:
        lines = _faults(error) if isinstance(error, ValidationError) else str(error).splitlines()
        raise InputError("\n".join(prefix + line for line in lines)) from None


def _faults(error: ValidationError) -> list[str]:
    faults: dict[str, list[str]] = {}
    for fault in error.errors():
        # Pydantic adds the names of a union's members to the location.
        keys = [str(key) for key in fault["loc"] if not set(str(key)) & set("[-")]
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "model_type":
            message = "should be a section of key: value lines"
        if fault["type"] not in ("value_error", "missing"):
            message += f" (got {str(fault['input'])[:60]!r})"
        faults.setdefault(".".join(keys), []).append(message)
    return [f"{key}{': ' if key else ''}{', or '.join(found)}" for key, found in faults.items()]


def merged(base: Mapping[str, Any], overlay: Any) -> Any:
    """Returns the overlay with the base's keys added, at every depth, wherever it lacks them."""
    if not isinstance(overlay, Mapping):
        return overlay
    result = dict(overlay)
    for key, default in base.items():
        if overlay.get(key) is None:
            result[key] = default
        elif isinstance(default, Mapping):
            result[key] = merged(default, overlay[key])
    return result
