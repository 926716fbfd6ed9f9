"""The `gate`, `evaluation` and `checks` sections."""

from typing import Annotated, Literal

from pydantic import FiniteFloat, NonNegativeFloat, PositiveInt, model_validator

from densepack.core.errors import InputError
from densepack.settings.section import AnyCase, Names, Section

CALENDAR_PARTS = ("weekday", "hour", "month", "year")
MAX_SLICES = 5000  # Of one column.


class Limit(Section):
    """The gate on one metric. `worse_by` is measured against the served model."""

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    worse_by: NonNegativeFloat | None = None
    slices: bool = False

    @property
    def inside(self) -> float:
        """A value that passes."""
        return next((bound for bound in (self.min, self.max) if bound is not None), 0)

    @model_validator(mode="after")
    def _check_some(self) -> "Limit":
        if (self.min, self.max, self.worse_by) == (None, None, None):
            raise InputError("give min, max or worse_by")
        return self


class Evaluation(Section):
    """The groups of eval rows that get metrics of their own."""

    slices: Names = ()
    min_rows: PositiveInt = 30  # A smaller slice is reported, but no gate applies to it.


class Checks(Section):
    """What happens when the data has changed since the served model was trained."""

    on_drift: Annotated[Literal["warn", "stop"], AnyCase] = "warn"
