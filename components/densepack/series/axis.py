"""The one time axis on which all of a dataset's series lie."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from densepack.core import clock, durations
from densepack.core.errors import InputError
from densepack.reading.times import Times
from densepack.settings.data import Data

TOLERANCE = 0.25  # How far a time may lie from its slot, in steps.
SKIPPED, AVERAGED = -2, -1  # See `Axis.place`.

USUAL_STEPS = clock.SECOND * np.array(
    [*(unit * n for unit in (1, 60) for n in (1, 2, 3, 5, 6, 10, 15, 20, 30))]
    + [durations.HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)


@dataclass(frozen=True)
class Axis:
    """Times are milliseconds since 1970, and slot `n` is at `phase + n * step`.

    The axis runs in UTC, so that slots are evenly spaced over a change of the clocks. Where whole
    days matter it is `local`, and runs as the zone's clock does.
    """

    zone: tzinfo | None
    local: bool
    step: int = 1
    phase: int = 0

    @classmethod
    def of(cls, data: Data, phase: int = 0) -> "Axis":
        """Returns the axis of settings whose step is known."""
        assert data.series
        step = round(data.series.step * clock.SECOND)
        return cls(data.series.zone, not data.horizon or step >= clock.DAY, step, phase)

    def place(self, times: Times) -> tuple[np.ndarray, np.ndarray]:
        """Returns times on the axis, and for each what a change of the clocks does to it.

        That is 0 for nothing, `SKIPPED` for a time that the clock never showed, and `AVERAGED` for
        one of two that share a local time. Where the text could mean either of two instants, the
        first is returned, with the milliseconds to the second.
        """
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

    def slots(self, times: np.ndarray) -> np.ndarray:
        """Returns the nearest slots."""
        return (times - self.phase + self.step // 2) // self.step

    def first_slot_from(self, time: Times) -> int:
        """Returns the first slot that is at or after one time."""
        return int(-((self.phase - self.place(time)[0][0]) // self.step))

    def times(self, slots: np.ndarray) -> np.ndarray:
        """Returns the slots' times."""
        return slots * self.step + self.phase

    def on_the_clock(self, times: np.ndarray) -> np.ndarray:
        """Returns times as the zone's clock shows them."""
        return times + clock.offsets_at(times, self.zone) if self.zone and not self.local else times

    def iso(self, times: np.ndarray) -> np.ndarray:
        """Returns times as ISO 8601 text, with their offsets if there is a zone."""
        shown = self.on_the_clock(times)
        return clock.iso(shown, shown - times if self.zone and not self.local else None)

    def name(self, slot: int) -> str:
        """Returns one slot's time, for a message."""
        return self.iso(self.times(np.array([slot])))[0].replace("T", " ")


def step_of(series: np.ndarray, times: np.ndarray) -> int:
    """Returns the milliseconds between the readings of a series, where that is plain."""
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if lengths.size:
        # A sample of shuffled lines holds as many gaps of two or three steps as of one.
        shortest = int(lengths[counts * 4 >= counts.max()][0])
        if counts[lengths % shortest == 0].sum() >= 0.9 * counts.sum():
            return shortest
        ratios = lengths[:, None] / USUAL_STEPS
        single = counts @ (np.abs(ratios - 1) < 0.1) / counts.sum()
        whole = counts @ (np.abs(ratios - ratios.round().clip(1)) < 0.2) / counts.sum()
        if (merit := single * (whole > 0.9)).max() > 0.01:
            return int(USUAL_STEPS[merit.argmax()])
    raise InputError(
        "the times show no fixed step between readings; set data.series.every, such as 5min. "
        "Months and years, whose lengths vary, cannot be a step"
    )


def phase_of(times: np.ndarray, step: int) -> int:
    """Returns how long after a whole multiple of the step the readings come."""
    phases, counts = np.unique(times % step, return_counts=True)
    if not counts.size:
        return 0
    turns = counts @ np.exp(2j * np.pi * phases / step)
    centre = np.angle(turns) / (2 * np.pi) * step
    # Stamps that wander, or that are all a few seconds late, mean the round time.
    if abs(centre) <= step * (0.05 if counts.size == 1 else TOLERANCE / 2):
        return 0
    return int(phases[counts.argmax()] if counts.max() * 2 > counts.sum() else centre % step)
