"""Times as milliseconds since 1970, on the clock of some time zone."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from densepack.core.durations import DAY, SECOND

_QUARTER = 900_000  # Clocks change on a quarter of an hour.
_START = datetime(1970, 1, 1)


def iso(times: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
    """Returns times as ISO 8601 text, with empty text for NaN. Offsets are written after them."""
    distinct, where = np.unique(np.nan_to_num(times).astype(np.int64), return_inverse=True)
    unit = "ms" if (distinct % SECOND).any() else "s"
    texts = np.datetime_as_string(distinct.astype("M8[ms]"), unit).astype(object)[where]  # type: ignore[call-overload]
    if offsets is not None:
        distinct, where = np.unique(offsets, return_inverse=True)
        texts += np.array([offset_name(offset) for offset in distinct], object)[where]
    return np.where(np.isnan(times), "", texts)


def offset_name(offset: float) -> str:
    """Returns an offset from UTC in the form `+10:00`."""
    hours, minutes = divmod(abs(int(offset)) // 60_000, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def offsets_at(instants: np.ndarray, zone: tzinfo) -> np.ndarray:
    """Returns how far a zone's clock is ahead of UTC at each instant."""
    utc = _START.replace(tzinfo=UTC)
    return _by_quarter(instants, lambda since: (utc + since).astimezone(zone).utcoffset())


def offsets_of(times: np.ndarray, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Returns the offsets of local times, as they were before and after any change of the clock.

    The first is greater for a time that the clock shows twice, and less for one that it skips.
    """
    before, after = (_START.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    return (
        _by_quarter(times, lambda since: (before + since).utcoffset()),
        _by_quarter(times, lambda since: (after + since).replace(fold=1).utcoffset()),
    )


def changes(first: int, last: int, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Returns when the clocks change between two instants, and the offsets round those changes."""
    days = np.arange(first // DAY, last // DAY + 2) * DAY
    offsets = offsets_at(days, zone)
    changed = np.flatnonzero(np.diff(offsets))
    quarters = days[changed, None] + np.arange(_QUARTER, DAY + 1, _QUARTER)
    is_old = offsets_at(quarters.ravel(), zone).reshape(quarters.shape) == offsets[changed, None]
    return quarters[:, 0] + _QUARTER * is_old.sum(axis=1), offsets[np.append(0, changed + 1)]


def _by_quarter(times: np.ndarray, offset: Callable[[timedelta], timedelta | None]) -> np.ndarray:
    distinct, where = np.unique(times // _QUARTER, return_inverse=True)
    found = (offset(timedelta(milliseconds=int(quarter) * _QUARTER)) for quarter in distinct)
    return np.array([(f or timedelta()) // timedelta(milliseconds=1) for f in found], int)[where]
