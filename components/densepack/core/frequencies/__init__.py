"""How often readings come. Each kind of frequency is a file, and an entry in `FREQUENCIES`."""

import functools

from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.core.frequencies.business_days import BusinessDays
from densepack.core.frequencies.fixed import Fixed
from densepack.core.frequencies.months import Months
from densepack.core.frequencies.steps import Steps
from densepack.core.frequencies.weeks import Weeks

# The first one that knows a name has it.
FREQUENCIES: tuple[type[Frequency], ...] = (Weeks, Fixed, Months, BusinessDays, Steps)


@functools.lru_cache(256)
def named(every: str, phase: int = 0) -> Frequency:
    """Returns the frequency that a text such as `5min` means."""
    for kind in FREQUENCIES:
        if found := kind.parsed(every.strip().lower(), phase):
            return found
    raise InputError(
        f"{every!r} is not a whole number of milliseconds or a calendar period; write it like 30s, "
        "5min, 1h, 1d, 1w, 1mo, 1q or 1y, 1b for business days, or 1step for step numbers"
    )
