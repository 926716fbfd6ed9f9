"""Lengths of time, in milliseconds and as users write them."""

import re
from fractions import Fraction

SECOND, MINUTE, HOUR, DAY, WEEK = 1000, 60_000, 3_600_000, 86_400_000, 604_800_000

_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1}
_SYNONYMS = {
    "w|weeks?": WEEK,
    "d|days?": DAY,
    "h|hrs?|hours?": HOUR,
    "t|mins?|minutes?": MINUTE,
    "s|secs?|seconds?": SECOND,
    "ms|milliseconds?": 1,
}


def parsed(text: str) -> int | None:
    """Returns the length of a text such as `5min`. A bare `m` has none: it could mean months.

    Neither has a length that is no whole number of milliseconds.
    """
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)? *([a-z]+)", text.strip().lower()):
        for spellings, unit in _SYNONYMS.items():
            if re.fullmatch(spellings, match[2]):
                length = Fraction(match[1] or 1) * unit
                return int(length) if length.denominator == 1 else None
    return None


def spelled(length: int) -> str:
    """Returns a length in the largest unit that gives a whole number."""
    return next(f"{length // unit}{name}" for name, unit in _UNITS.items() if length % unit == 0)
