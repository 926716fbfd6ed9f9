"""Dates and times as people write them. Python sees each distinct date, and never each row."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from densepack.artifacts.ingest import DateStyle
from densepack.core import gaps
from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.core.spelling import is_number
from densepack.reading.cells import map_distinct
from densepack.reading.request import Place

EPOCH = "%s"  # The format of a count since 1970, in seconds or in any thousandth part of them.
DAY_COUNT = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # A date, in a spreadsheet's cell for numbers.
STEPS = "steps"  # The format of plain step numbers, which count as milliseconds.

_EITHER_ORDER = re.compile(r"(?<![\d/.:-])(\d{1,2})([/. -])(\d{1,2})\2(\d{2,4})\b")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WITH_CLOCK = (
    r"(?i)^(?P<date>.*?)[ T_,:]+(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" *(?P<half>[ap]m)? *(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)
_QUARTER = re.compile(r"(?i)(?:(\d{4})[- /]?q([1-4])|q([1-4])[- /]?(\d{4}))")
_MONTH = re.compile(r"(?i)(\d{4})(?:[-/]|-?m)(\d\d?)")
_WEEK = re.compile(r"(?i)(\d{4})[- ]?w(\d\d?)")
_DAY_OF_YEAR = re.compile(r"\d{4}-d\d{1,3}")
_END_OF_A_SPAN = r"(\d:\d\d(?: \(\w+\))?) (?:-|\x{2013}|to) \d+[-/.]\d+[-/.]\d+[ T]\d.*$"
_FORMAT_CLOCK = re.compile(r"[ T_,:]+%-?[HI]:%M(:%S([.,]%f)?)? *(%p)? *(%z|%Z|Z)?$")
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_START, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


@dataclass
class Times:
    """Milliseconds since 1970, as float64 with NaN for a blank."""

    clock: np.ndarray  # As the text gives them.
    offset: np.ndarray  # How far that clock is ahead of UTC, or NaN if the text does not say.


@dataclass(frozen=True)
class TimeReader:
    """Reads one column's times: by a given format, or else in any spelling that is unambiguous."""

    column: str
    style: DateStyle
    setting: str  # The key of the config that gives a format.
    zone: tzinfo | None = None  # It gives an abbreviation such as CEST its meaning.

    def settled(self, batches: Iterable[pa.Array]) -> "TimeReader":
        """Returns a reader that knows the order of day and month, as soon as any text shows it."""
        if self.style.format:
            return self
        for texts in batches:
            if _start_as_iso(texts):
                break
            dates = [text for text in _split(texts.unique())["date"].unique().to_pylist() if text]
            if found := _format_of_numbers(dates):
                return replace(self, style=self.style.model_copy(update={"format": found}))
            if self.style.day_first is not None:
                break
            orders = [_day_first(date) for date in dates if _EITHER_ORDER.search(date)]
            if shown := [order for order in orders if order is not None]:
                return replace(self, style=self.style.model_copy(update={"day_first": shown[0]}))
            if dates and not orders:
                break
        return self

    def read(self, texts: pa.Array, place: Place) -> Times:
        """Returns the times, or raises with the line of the first that is unclear."""
        times, fault = self.attempt(texts, place)
        if fault:
            raise InputError(fault)
        return times

    def attempt(self, texts: pa.Array, place: Place) -> tuple[Times, str]:
        """Returns the times with blanks for those that are unclear, and what `read` would raise."""
        encoded = texts.dictionary_encode()
        distinct, cells = encoded.dictionary, encoded.indices.to_numpy()
        clock, offset = self._distinct(distinct)
        blank = pc.is_in(pc.utf8_lower(distinct), pa.array([*gaps.WORDS, "nat"]))
        fault = ""
        if (bad := np.isnan(clock) & ~blank.to_numpy(zero_copy_only=False)).any():
            row = int(bad[cells].argmax())
            text = texts[row].as_py()
            fault = f"{place(row)}, column {self.column}: {text[:40]!r} {self._fault(text)}"
        return Times(clock[cells], offset[cells]), fault

    def _fault(self, text: str) -> str:
        if (form := self.style.format) == STEPS:
            return "is not a whole number, as a step's is; mend it, or change data.series.every"
        if self.zone and not np.isnan(replace(self, zone=None)._distinct(pa.array([text]))[0][0]):
            return f"names a zone that {self.zone} was not in then; check data.series.timezone"
        if not form and DAY_COUNT.fullmatch(text):
            return (
                "may be a spreadsheet's count of days; format the column as dates, and save again"
            )
        fault = f"does not fit the format {form!r}" if form else "is not a clear date"
        if not (forms := " or ".join(map(repr, formats_for(text)))):
            return f"{fault}; mend or remove the line, or set {self.setting} in strptime's terms"
        return f"{fault}; set {self.setting}, such as {forms}"

    def _distinct(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        form, unknown = self.style.format, np.full(len(texts), np.nan)
        if form == STEPS:
            whole = pc.match_substring_regex(texts, r"^-?\d{1,12}(\.0*)?$")
            return _floats(pc.if_else(whole, texts, ""), np.nan), unknown
        if form == EPOCH:
            counts = pc.match_substring_regex(texts, r"^\d+(\.\d*)?([eE]\+?\d\d?)?$")
            values = _floats(pc.if_else(counts, texts, ""), np.nan)
            thousands = (np.log10(values.clip(1)) - 8) // 3
            if not np.isnan(values).all():
                return np.round(values * 1000.0 ** (1 - thousands.clip(0))), np.zeros(len(texts))
        if not form and _start_as_iso(texts):
            try:
                short = pc.replace_substring_regex(texts, r"(:\d\d)\.0+$", r"\1")  # Nanoseconds.
                return short.cast("timestamp[ms]").cast("int64").to_numpy().astype(float), unknown
            except pa.ArrowInvalid:
                pass  # Some have an offset, or are 24:00.
        parts = _split(texts)
        if form and re.search("%-?[HI]", _FORMAT_CLOCK.sub("", form)):
            whole, offset = map_distinct(
                texts, self._date, float
            ).T  # The format has a clock of its own kind.
            if not np.isnan(whole).all():
                return whole, offset
        hour, minute, second = (_floats(parts[name], 0) for name in ("hour", "minute", "second"))
        half = map_distinct(
            parts["half"], lambda t: {"am": 0, "pm": 12}.get(t.lower(), np.nan), float
        )
        seconds = np.where(np.isnan(half), hour, hour % 12 + half) * 3600 + minute * 60 + second
        seconds[(seconds > 86_400) | (minute > 59) | (second >= 61)] = np.nan
        dates, offset = map_distinct(parts["date"], self._date, float).reshape(-1, 2).T
        offset = np.fmax(offset, map_distinct(parts["zone"], _offset, float))
        return dates + np.round(seconds * 1000), offset

    def _date(self, text: str) -> tuple[float, float]:
        """Returns the time and the offset of a date, or of a whole time in a rare spelling."""
        form = self.style.format
        try:
            if form and not (_ISO_DATE.fullmatch(text) and "%Y-%d-%m" not in form):
                form = _FORMAT_CLOCK.sub("", form).replace("%-", "%")
                # A spreadsheet drops the zero in front of 01022024.
                digits = len(datetime(2000, 1, 1).strftime(form)) if text.isdecimal() else 0
                moment = datetime.strptime(text.zfill(digits), form)
            else:
                moment = self._in_any_spelling(text)
            offset = moment.utcoffset()
        except (ValueError, ArithmeticError, re.error):
            return np.nan, np.nan
        since = (moment.replace(tzinfo=None) - _START) / _MILLISECOND
        return since, np.nan if offset is None else offset / _MILLISECOND

    def _in_any_spelling(self, text: str) -> datetime:
        if re.fullmatch(f"{_ISO_DATE.pattern}(/{_ISO_DATE.pattern})?", text):  # Or a period.
            return datetime.fromisoformat(text[:10])
        if found := _QUARTER.fullmatch(text):
            return datetime(int(found[1] or found[4]), 3 * int(found[2] or found[3]) - 2, 1)
        if found := _MONTH.fullmatch(text):
            return datetime(int(found[1]), int(found[2]), 1)
        if _DAY_OF_YEAR.fullmatch(text):
            return datetime.strptime(text, "%Y-d%j")
        if found := _WEEK.fullmatch(text):
            return datetime.fromisocalendar(int(found[1]), int(found[2]), 1)
        # dateutil would read JavaScript's GMT+0100 with the opposite sign.
        text, names = re.sub(r"(:\d\d) \(([A-Z]{3,5})\)$", r"\1 \2", text), list[str | None]()
        text = re.sub(r"(?i)(gmt|utc)(?=[-+])| *\(.*\)$", "", text)
        order, parts = self.style.day_first, _EITHER_ORDER.search(text)
        unclear = parts and (order is None or _day_first(text) not in (None, order))
        if unclear or is_number(text) or len(text) > 60 or not re.search(r"\d{4}", text):
            raise ValueError

        def offset_of(name: str | None, offset: int | None) -> int | None:
            names.append(name)
            return offset

        # Two defaults give two answers if the text lacks a year.
        one, other = (
            parser.parse(
                text,
                default=datetime(year, 1, 1),
                dayfirst=bool(parts and order),
                tzinfos=offset_of,
            )
            for year in (2000, 2004)
        )
        if one != other:
            raise ValueError
        if not (self.zone and any(names)) or one.tzinfo:
            return one
        for moment in (one.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1)):
            if moment.tzname() in names:
                return moment
        raise ValueError


def format_of_counts(texts: list[str], are_months: bool) -> str | None:
    """Returns the format of times that are short whole numbers: years, months or steps."""
    if not texts or not all(re.fullmatch(r"0|-?[1-9]\d{0,6}", text) for text in texts):
        return None
    if all(len(text) == 4 and (are_months or 1700 <= int(text) < 2100) for text in texts):
        return "%Y"
    return "%Y%m" if all(_fits(text, "%Y%m") for text in texts) else STEPS


def are_plain_numbers(texts: list[str]) -> bool:
    """Whether a column counts something, and so sorts by time, rather than spelling dates."""
    if not texts or not all(map(is_number, texts)) or _format_of_numbers(texts):
        return False

    def fit(form: str, digits: int) -> bool:
        return all(len(t) >= digits - 1 and _fits(t.zfill(digits), form) for t in texts)

    year_last = any(fit(form, 8) for form in ("%d%m%Y", "%m%d%Y"))
    short = any(fit(form, 6) for form in ("%d%m%y", "%m%d%y")) and not fit("%Y%m", 6)
    return not year_last and not short


def formats_for(text: str) -> list[str]:
    """Returns some of the formats by which a time could be read."""
    date, found = _split(pa.array([text]))["date"][0].as_py(), []
    mark = next(iter(re.findall("[-/. ]", date)), "")
    for parts in "dmY", "mdY", "dmy", "mdy", "ymd", "dby", "by":
        with contextlib.suppress(ValueError):
            datetime.strptime(date, form := mark.join(f"%{part}" for part in parts))
            found.append(form + (" %H:%M" if date != text else ""))
    return found[:2]


def _format_of_numbers(texts: list[str]) -> str | None:
    """Returns the format of dates that are all digits, where they can be read in only one way."""
    some = [text for text in texts[:1000] if text.lower() not in gaps.WORDS]
    if not some or not all(re.fullmatch(r"\d{8,19}(\.\d*)?", text) for text in some[:1]):
        return None
    form = _COMPACT.get(len(some[0]))
    if form and all(text[:2] in ("19", "20") and _fits(text, form) for text in some):
        return form
    return EPOCH if len(some[0].partition(".")[0]) in (9, 10, 12, 13, 16, 19) else None


def _fits(text: str, form: str) -> bool:
    try:
        moment = datetime.strptime(text, form)
    except ValueError:
        return False
    return 1900 <= moment.year < 2100 and moment.strftime(form) == text


def _start_as_iso(texts: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^{_ISO_DATE.pattern}")).as_py())


def _day_first(date: str) -> bool | None:
    """Whether a date such as 13/01/2024 puts the day first, or None if it does not show it."""
    parts = _EITHER_ORDER.search(date)
    return int(parts[1]) > 12 if parts and max(int(parts[1]), int(parts[3])) > 12 else None


def _split(texts: pa.Array) -> dict[str, pa.Array]:
    """Returns the parts of `_WITH_CLOCK`. A text that has no clock is all date."""
    texts = pc.replace_substring_regex(texts, _END_OF_A_SPAN, r"\1")
    found = pc.extract_regex(texts, _WITH_CLOCK)
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
    return {
        name: pc.coalesce(part, texts if name == "date" else "") for name, part in parts.items()
    }


def _floats(texts: pa.Array, blank: float) -> np.ndarray:
    texts = pc.if_else(pc.equal(texts, ""), None, pc.replace_substring(texts, ",", "."))
    return texts.cast("float64").fill_null(blank).to_numpy()


def _offset(zone: str) -> float:
    if not zone or zone.isalpha():
        return 0 if zone else np.nan
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * int(f"{zone[0]}60000")


def one_time(text: str, style: DateStyle, setting: str) -> Times:
    """Reads a time that the user typed: in the ISO form, or as the data spells its times."""
    texts = pa.array([text.strip()])
    for known in [style] if style.format == STEPS else [DateStyle(), style, DateStyle(format="%Y")]:
        with contextlib.suppress(InputError):
            times = TimeReader(setting, known, setting).settled([texts]).read(texts, str)
            if not np.isnan(times.clock[0]):
                return times
    like = "120" if style.format == STEPS else "2024-03-06 14:20"
    raise InputError(f"{setting}: {text[:40]!r} is not a clear time; write it like {like}")


def plain_style(frequency: Frequency) -> DateStyle:
    """Returns the style of the times that densepack itself writes."""
    return DateStyle(format=None if frequency.has_dates else STEPS)
