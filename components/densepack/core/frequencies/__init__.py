"""How often readings come. Each kind of frequency is a file, and an entry in `FREQUENCIES`."""

from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.core.frequencies.fixed import Fixed

FREQUENCIES: tuple[type[Frequency], ...] = (Fixed,)


def named(every: str, phase: int = 0) -> Frequency:
    """Returns the frequency that a text such as `5min` means."""
    for kind in FREQUENCIES:
        if found := kind.parsed(every, phase):
            return found
    raise InputError(f"{every!r} is not a fixed length of time; write it like 30s, 5min, 1h or 1d")
