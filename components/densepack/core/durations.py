"""Lengths of time as users write them, such as `5min`."""

import re

from densepack.core.errors import InputError

HOUR, DAY, WEEK = 3600, 86_400, 604_800

_UNITS = {"d": DAY, "h": HOUR, "min": 60, "s": 1, "ms": 0.001}
_SYNONYMS = {
    "w|weeks?": WEEK,
    "d|days?": DAY,
    "h|hrs?|hours?": HOUR,
    "t|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms|milliseconds?": 0.001,
}


def seconds(text: str) -> float:
    """Returns the length in seconds. A bare `m` is refused, because it could mean months."""
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)? *([a-z]+)", text.strip().lower()):
        for spellings, unit in _SYNONYMS.items():
            length = round(float(match[1] or 1) * unit, 3)
            if re.fullmatch(spellings, match[2]) and length:
                return length
    raise InputError(f"{text!r} is not a fixed length of time; write it like 30s, 5min, 1h or 1d")


def spelled(length: float) -> str:
    """Returns seconds in the largest unit that gives a whole number."""
    milliseconds = round(length * 1000)
    name = next(name for name, unit in _UNITS.items() if milliseconds % round(unit * 1000) == 0)
    return f"{milliseconds // round(_UNITS[name] * 1000)}{name}"
