"""The one time axis on which all of a dataset's series lie."""

from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from densepack.artifacts.windows import WindowSpec
from densepack.core import clock
from densepack.core.durations import DAY, HOUR
from densepack.core.errors import InputError
from densepack.core.frequencies.base import Frequency
from densepack.reading.times import Times
from densepack.settings.series import zone_named

SKIPPED, AVERAGED = -2, -1  # See `Axis.place`.


@dataclass(frozen=True)
class Axis:
    """A frequency on a zone's clock. Times are milliseconds since 1970.

    The axis runs in UTC, so that periods are evenly spaced over a change of the clocks. Where whole
    days matter it is `local`, and runs as the zone's clock does.
    """

    zone: tzinfo | None
    local: bool
    frequency: Frequency
    aggregates: bool = False  # Whether a period takes every time within it, and not the nearest.
    takes_ends: bool = False  # Whether the data's times are the ends of their periods.
    gives_ends: bool = False  # Whether the axis's own times are, as a forecast's output needs.

    @classmethod
    def of(cls, spec: WindowSpec) -> "Axis":
        """Returns the axis of a model's windows."""
        frequency, ends = spec.frequency, spec.stamp == "end"
        local = not spec.horizon or frequency.step >= DAY
        is_a_date = frequency.is_named_by_start or (spec.aggregates and local)
        gives_ends = ends and bool(spec.horizon) and not is_a_date
        return cls(zone_named(spec.timezone), local, frequency, spec.aggregates, ends, gives_ends)

    @property
    def of_lines(self) -> "Axis":
        """The axis on which lines are placed. Those that are aggregated keep their instants."""
        return replace(self, local=False) if self.aggregates else self

    def periods(self, times: np.ndarray) -> np.ndarray:
        """Returns the periods of some lines, by their times on `of_lines`."""
        times = times - self.takes_ends  # An end lies a millisecond past its period.
        if self.aggregates:
            shown = self.of_lines.on_the_clock(times) if self.local else times
            return self.frequency.containing(shown) + self.gives_ends
        if self.frequency.is_named_by_start:
            return self.frequency.periods(times)
        return self.frequency.periods(times + self.takes_ends) - self.takes_ends + self.gives_ends

    def starts(self, periods: np.ndarray) -> np.ndarray:
        """Returns the instants at which some periods start."""
        times = self.frequency.times(periods - self.gives_ends)
        return times - clock.offsets_of(times, self.zone)[0] if self.zone and self.local else times

    def place(self, times: Times) -> tuple[np.ndarray, np.ndarray]:
        """Returns times on the axis, and for each what a change of the clocks does to it.

        That is 0 for nothing, `SKIPPED` for a time that the clock never showed, and `AVERAGED` for
        one of two that share a local time. Where the text could mean either of two instants, the
        first is returned, with the milliseconds to the second.
        """
        if self.takes_ends:
            return self._place_ends(times)
        shown, changes = times.clock.astype(np.int64), np.zeros(len(times.clock), np.int64)
        if not self.zone:
            return shown, changes
        exact = ~np.isnan(times.offset)
        instants = shown - np.nan_to_num(times.offset).astype(np.int64)
        if exact.any():
            shown = np.where(exact, instants + clock.offsets_at(instants, self.zone), shown)
        before, after = clock.offsets_of(shown, self.zone)
        if self.local:
            changes[before > after] = AVERAGED
            return shown, changes
        changes = np.where(before < after, SKIPPED, before - after) * ~exact
        return np.where(exact, instants, shown - before), changes

    def _place_ends(self, times: Times) -> tuple[np.ndarray, np.ndarray]:
        """A period that ends just as the clocks change may bear the time of either clock."""
        plain = replace(self, takes_ends=False)
        placed, changes = plain.place(Times(times.clock - 1, times.offset))
        placed = placed + 1
        if self.local or not self.zone:
            return placed, changes
        on_the_new_clock, own = plain.place(times)
        # A file that has both spellings has a line for the skipped hour.
        new = (changes == SKIPPED) & (own == 0)
        new[new] = ~np.isin(on_the_new_clock[new], placed[own == SKIPPED])
        changes = np.where(new, 0, np.where(own > 0, own, changes))
        return np.where(new, on_the_new_clock, placed), changes

    def first_period_from(self, time: Times) -> int:
        """Returns the first period whose reading is due at or after one time."""
        nearest = self.frequency.periods(placed := int(self.place(time)[0][0]))
        return int(nearest + (self.frequency.times(nearest) < placed))

    def last_period_until(self, time: Times) -> int:
        """Returns the last period whose reading is due at or before one time."""
        period = self.first_period_from(time)
        return int(period - (self.frequency.times(period) > self.place(time)[0][0]))

    def on_the_clock(self, times: np.ndarray) -> np.ndarray:
        """Returns times as the zone's clock shows them."""
        return times + clock.offsets_at(times, self.zone) if self.zone and not self.local else times

    def by_the_clock_of(self, periods: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Returns the periods that lie as far before some later ones on the clock as these do.

        So whole days before 08:00 it is 08:00 too, although the clocks have changed in between.
        """
        if not self.zone or self.local or HOUR % self.frequency.step:
            return periods
        times = self.frequency.times
        changes, offsets = clock.changes(times(periods.min()), times(later.max()), self.zone)
        if not changes.size:
            return periods
        then, now = (offsets[changes.searchsorted(times(p), "right")] for p in (periods, later))
        return periods + (now - then) // self.frequency.step

    def iso(self, times: np.ndarray) -> np.ndarray:
        """Returns times as ISO 8601 text, with their offsets if there is a zone, or as numbers."""
        if not self.frequency.has_dates:
            return times.astype(str).astype(object)
        shown = self.on_the_clock(times)
        return clock.iso(shown, shown - times if self.zone and not self.local else None)

    def as_plotted(self, periods: np.ndarray) -> np.ndarray:
        """Returns where some periods lie on a picture's axis."""
        times = self.on_the_clock(self.frequency.times(periods))
        return times.astype("M8[ms]") if self.frequency.has_dates else times

    def lacks_the_skipped_hour(self, first: int, has_line: np.ndarray) -> bool:
        """Whether exactly one hour of lines is absent, early on a Sunday in spring."""
        if self.zone or self.takes_ends or HOUR % self.frequency.step or has_line.all():
            return False
        lines = np.flatnonzero(has_line)
        starts = lines[:-1][np.diff(lines) == HOUR // self.frequency.step + 1] + 1
        times = self.frequency.times(first + starts)
        sunday, early = times // DAY % 7 == 3, np.isin(times % DAY / HOUR, (0, 1, 2, 3))
        month = times.astype("M8[ms]").astype("M8[M]").astype(int) % 12 + 1
        return bool((sunday & early & np.isin(month, (3, 4, 9, 10))).any())

    def name(self, period: int) -> str:
        """Returns one period's time, for a message."""
        return self.iso(self.frequency.times(np.array([period])))[0].replace("T", " ")


def without_a_zone(what: str) -> InputError:
    """Returns the error for an offset from UTC, given to a model whose times had none."""
    return InputError(
        f"{what} an offset from UTC, but the model's own times had no zone, so it is unclear what "
        "their clock showed; leave the offset out, or train with data.series.timezone"
    )
