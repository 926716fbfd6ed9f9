"""The one picture of a series' forecasts against its readings. The pages and `plot` all draw it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SERIES = 50  # That a page offers.
_MOST_FORECASTS = 12
_LEAST_STEPS = 100
_FAR = 3.5  # Readings that lie more usual steps apart are not joined. A weekend is three.


def as_plotted(times: np.ndarray, has_dates: bool) -> np.ndarray:
    """Turns the output's times into places on an axis. Dates are shown as their own clock does."""
    return times.astype("U19").astype("M8[ms]") if has_dates else times.astype(np.int64)


@dataclass(frozen=True)
class ForecastPicture:
    """One value of one series."""

    value: str
    times: np.ndarray  # [windows, horizon], as plotted.
    forecasts: np.ndarray  # The same shape.
    quantiles: np.ndarray  # [windows, horizon, quantiles]. There may be none.
    shares: tuple[float, ...]  # Those of the quantiles.
    read_at: np.ndarray  # The times of the readings, in any shape and order, and perhaps repeated.
    readings: np.ndarray

    def latest(self) -> ForecastPicture:
        """Keeps the last few forecasts that do not overlap, and the readings from their start."""
        most = max(_MOST_FORECASTS, _LEAST_STEPS // self.times.shape[1])
        chosen = list[int]()
        for window in np.argsort(self.times[:, 0])[::-1]:
            if not chosen or self.times[window, -1] < self.times[chosen[0], 0]:
                chosen.insert(0, window)
            if len(chosen) == most:
                break
        is_shown = self.read_at >= self.times[chosen[0], 0]
        return ForecastPicture(
            value=self.value,
            times=self.times[chosen],
            forecasts=self.forecasts[chosen],
            quantiles=self.quantiles[chosen],
            shares=self.shares,
            read_at=self.read_at[is_shown],
            readings=self.readings[is_shown],
        )

    def __call__(self, axes: Axes) -> None:
        """Draws it."""
        times, firsts = np.unique(self.read_at, return_index=True)
        steps = np.diff(times).astype(float)
        far = 1 + np.flatnonzero(steps > _FAR * steps.min(initial=np.inf))
        readings = np.insert(self.readings.ravel()[firsts].astype(float), far, np.nan)
        axes.plot(
            np.insert(times, far, times[far]), readings, "k.-", lw=0.9, ms=2, label="readings"
        )

        times = np.hstack([self.times, self.times[:, -1:]]).ravel()
        axes.plot(times, _apart(self.forecasts), "C0.-", ms=3, label="forecast")
        if self.shares[1:]:
            low, high = (_apart(self.quantiles[..., end]) for end in (0, -1))
            label = f"{self.shares[-1] - self.shares[0]:.0%} interval"
            width = 0 if self.times.shape[1] > 1 else 4  # A single step has no area.
            axes.fill_between(times, low, high, color="C0", alpha=0.2, lw=width, label=label)
        axes.set_ylabel(self.value[:30])
        axes.legend()


def _apart(windows: np.ndarray) -> np.ndarray:
    """Lays windows end to end, with a gap after each so that no line joins them."""
    return np.pad(windows.astype(float), [(0, 0), (0, 1)], constant_values=np.nan).ravel()
