"""A forecast's windows, cut out of readings in memory.

A window is known by its origin, which is the last period of its history.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from densepack.artifacts.windows import Windows, WindowSpec
from densepack.core import outliers
from densepack.core.durations import DAY
from densepack.series.axis import Axis
from densepack.series.covariates import Covariates
from densepack.series.stretches import Stretches, blank_like, is_blank


class Places(NamedTuple):
    """Where some windows lie."""

    which: np.ndarray  # [windows], in rising order: the stretch that each is cut from.
    origins: np.ndarray  # int64 [windows] periods.

    def only(self, chosen: np.ndarray | slice) -> "Places":
        """Returns some of the windows."""
        return Places(self.which[chosen], self.origins[chosen])


def cut(
    readings: Stretches,
    spec: WindowSpec,
    places: Places,
    seasons: Mapping[str, int],
    covariates: Covariates | None,
) -> Windows:
    """Returns a window at each place. Whatever lies outside the readings is a gap.

    Args:
        readings: Parts of some series.
        spec: What a window holds.
        places: Where the windows lie.
        seasons: The seasons whose earlier readings are wanted, with their lengths.
        covariates: What is known of the future, if anything is.
    """
    which, origins = places

    ahead = origins[:, None] + np.arange(1, spec.horizon + 1)

    def targets_at(periods: np.ndarray) -> np.ndarray:
        return readings.take(which, periods)[:, :, spec.target_channels]

    def a_season_earlier(length: int) -> np.ndarray:
        periods = origins[:, None] + seasonal_steps(length, spec.horizon)
        return targets_at(_by_the_clock(spec, periods, ahead, origins))

    starts = readings.bounded(which, origins + 1 - spec.history)
    stops = readings.bounded(which, origins + 1)
    return Windows(
        history=histories(readings, spec, places, covariates),
        targets=targets_at(ahead),
        seasonal={season: a_season_earlier(length) for season, length in seasons.items()},
        past={name: _latest(cells, starts, stops) for name, cells in readings.beside.items()},
    )


def histories(
    readings: Stretches, spec: WindowSpec, places: Places, covariates: Covariates | None
) -> np.ndarray:
    """Returns `[windows, channels, steps]`. The arguments are those of `cut`."""
    origins = places.origins
    periods = origins[:, None] + np.arange(1 - spec.history, 1)
    has_a_day = spec.history * spec.frequency.step >= DAY  # Otherwise there is no season to keep.
    moved = _by_the_clock(spec, periods, origins[:, None], origins) if has_a_day else periods
    channels = readings.take(places.which, moved)
    if covariates:
        stretches, firsts = np.unique(places.which, return_index=True)
        known = []
        for which, own in zip(stretches, np.split(periods + spec.horizon, firsts[1:]), strict=True):
            table = covariates.at(readings[which], np.arange(own.min(), own.max() + 1))
            known.append(table[own - own.min()])
        channels = np.concatenate([channels, np.concatenate(known)], axis=2)
    return channels.swapaxes(1, 2)


def have_readings(
    readings: Stretches, spec: WindowSpec, places: Places
) -> tuple[np.ndarray, np.ndarray]:
    """Returns which windows have a reading of a target in their history, and which ahead."""
    so_far = np.append(0, readings.observed(spec.target_channels).cumsum())
    offsets = np.array([[-spec.min_history], [0], [spec.horizon]])
    before, origin, end = so_far[readings.bounded(places.which, places.origins + 1 + offsets)]
    return origin > before, end > origin


def meet_outliers(
    readings: Stretches,
    spec: WindowSpec,
    places: Places,
    seasons: Mapping[str, int],
    fences: Callable[[int], list[tuple[float, float]]],
) -> np.ndarray:
    """Returns which windows have an outlier as a target, or one that a naive baseline repeats.

    A peak that comes again a season later can be forecast, and so does not count.

    Args:
        readings: Parts of some series.
        spec: What a window holds.
        places: Where the windows lie.
        seasons: Those that the naive baselines repeat.
        fences: Gives any that a series' values had in training.
    """
    steps = [np.arange(spec.horizon + 1)]
    steps += [seasonal_steps(length, spec.horizon) for length in seasons.values()]
    targets = spec.target_channels
    count = len(readings.series)
    met = [np.empty(0, np.int64)]  # A window is known here by its origin * count + its stretch.
    for which, values, is_outlier in _with_outliers(readings, targets, fences):
        is_outlier &= ~_come_again(is_outlier.any(axis=1), seasons.values())[:, None]
        # The last reading is repeated over any gaps that follow it.
        latest = np.maximum.accumulate(~np.isnan(values) * np.arange(values.shape[2]), axis=2)
        rows, offsets = np.take_along_axis(is_outlier, latest, axis=2).any(axis=1).nonzero()
        origins = (readings.starts[which[rows]] + offsets)[:, None] - np.concatenate(steps)
        met.append((origins * count + which[rows, None]).ravel())
    return np.isin(places.origins * count + places.which, np.concatenate(met))


def _with_outliers(
    readings: Stretches, targets: list[int], fences: Callable[[int], list[tuple[float, float]]]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields stretches that have any, their `[which, targets, periods]`, and which those are."""
    for which, places in readings.alike():
        known = np.array(list(map(fences, readings.series[which])))[:, targets]
        values = readings.values[places].swapaxes(1, 2)[:, targets]
        is_outlier = outliers.among(values, known)
        if (has_any := is_outlier.any(axis=(1, 2))).any():
            yield which[has_any], values[has_any], is_outlier[has_any]


def _come_again(is_peak: np.ndarray, seasons: Iterable[int]) -> np.ndarray:
    """Returns the places of `[rows, periods]` that lie one season before or after a peak."""
    found = np.zeros_like(is_peak)
    for length in seasons:
        found[:, length:] |= is_peak[:, :-length]
        found[:, :-length] |= is_peak[:, length:]
    return found


def seasonal_steps(season: int, horizon: int) -> np.ndarray:
    """Returns, from the origin, the latest period that is whole seasons before each target."""
    ahead = np.arange(1, horizon + 1)
    return ahead - -(-ahead // season) * season


def _by_the_clock(
    spec: WindowSpec, periods: np.ndarray, later: np.ndarray, origins: np.ndarray
) -> np.ndarray:
    """Keeps each reading's time of day in step with some later periods', but sees no future."""
    if not (spec.follows_the_clock and spec.timezone and periods.size):
        return periods
    moved = Axis.of(spec).by_the_clock_of(periods, later)
    return np.where(moved > origins[:, None], periods, moved)


def _latest(cells: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns the last cell that is not blank from each start up to its stop."""
    filled = np.append(-1, np.flatnonzero(~is_blank(cells)))
    latest = filled[filled.searchsorted(stops) - 1]
    return np.where(latest >= starts, cells[latest], blank_like(cells))
