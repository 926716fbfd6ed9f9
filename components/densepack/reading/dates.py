"""The date column of a split, as numbers that sort by time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone

from dateutil import parser

from densepack.errors import InputError
from densepack.labels import is_number

_EITHER_ORDER = re.compile(r"(?<![\d/.:-])(\d{1,2})[/.-](\d{1,2})[/.-](\d{2,4})\b")
_REMEDY = "set data.split.date_format, such as '%d/%m/%Y'"


@dataclass(frozen=True)
class DateReader:
    """Reads one column's dates: by a given format, or else in any spelling that is unambiguous."""

    column: str
    format: str | None = None
    day_first: bool | None = None

    def seconds(self, text: str) -> float:
        """Returns the time since 1970. A plain number stands for itself."""
        if not self.format and is_number(text):
            return float(text)
        try:
            moment = datetime.strptime(text, self.format) if self.format else self._guess(text)
        except (ValueError, OverflowError):
            message = f"column {self.column}: {text[:40]!r} is not a clear date; {_REMEDY}"
            raise InputError(message) from None
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()

    def _guess(self, text: str) -> datetime:
        parts = _EITHER_ORDER.search(text)
        if parts and (
            len(parts[3]) < 4 or self.day_first is None or day_first([text]) is (not self.day_first)
        ):
            raise ValueError
        # Two defaults give two answers if the text lacks a year.
        one, other = (
            parser.parse(
                text, default=datetime(year, 1, 1), dayfirst=bool(parts and self.day_first)
            )
            for year in (2000, 2004)
        )
        if one != other:
            raise ValueError
        return one


def day_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 13/01/2024 put the day first; None if none of them shows it."""
    for parts in filter(None, map(_EITHER_ORDER.search, texts)):
        if max(int(parts[1]), int(parts[2])) > 12:
            return int(parts[1]) > 12
    return None


def has_either_order(text: str) -> bool:
    """Whether a date is written in a way that needs `day_first`."""
    return bool(_EITHER_ORDER.search(text))
