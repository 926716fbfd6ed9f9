"""A forecast's windows, cut out of readings in memory.

A window is known by its origin, which is the last period of its history.
"""

from collections.abc import Callable, Mapping

import numpy as np

from densepack.artifacts.windows import Windows, WindowSpec
from densepack.series.stretches import Stretch, blank_like, is_blank


def cut(
    readings: Stretch,
    spec: WindowSpec,
    origins: np.ndarray,
    seasons: Mapping[str, int],
    history: int,
    known: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Windows:
    """Returns a window for each origin. Whatever lies outside the readings is a gap.

    Args:
        readings: Part of one series.
        spec: What a window holds.
        origins: int64 `[windows]` periods.
        seasons: The seasons whose earlier readings are wanted, with their lengths.
        history: How many readings to look back, which is the spec's history or more.
        known: Gives `[periods, channels]` of the known covariates.
    """

    def at(steps: np.ndarray) -> np.ndarray:
        return readings.take(origins[:, None] + steps)

    targets, positions = spec.target_channels, origins - readings.start
    channels = at(back := np.arange(1 - history, 1))
    if known:
        periods = origins[:, None] + back + spec.horizon
        table = known(np.arange(periods.min(), periods.max() + 1))
        channels = np.concatenate([channels, table[periods - periods.min()]], axis=2)
    return Windows(
        history=channels.swapaxes(1, 2),
        targets=at(np.arange(1, spec.horizon + 1))[:, :, targets],
        seasonal={
            s: at(seasonal_steps(n, spec.horizon))[:, :, targets] for s, n in seasons.items()
        },
        past={n: _latest(cells, positions, spec.history) for n, cells in readings.beside.items()},
    )


def have_readings(
    readings: Stretch, spec: WindowSpec, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns which windows have a reading of a target in their history, and which ahead."""
    observed = ~np.isnan(readings.values[:, spec.target_channels]).all(axis=1)
    so_far = np.concatenate([[0], observed.cumsum()])
    before, origin, end = (
        so_far.take(origins + 1 + offset - readings.start, mode="clip")
        for offset in (-spec.history, 0, spec.horizon)
    )
    return origin > before, end > origin


def seasonal_steps(season: int, horizon: int) -> np.ndarray:
    """Returns, from the origin, the latest period that is whole seasons before each target."""
    ahead = np.arange(1, horizon + 1)
    return ahead - -(-ahead // season) * season


def _latest(cells: np.ndarray, positions: np.ndarray, history: int) -> np.ndarray:
    """Returns the last cell that is not blank in the history that ends at each position."""
    filled = np.maximum.accumulate(np.where(is_blank(cells), 0, np.arange(len(cells))))
    latest = filled.take(positions, mode="clip")
    return np.where(latest > positions - history, cells[latest], blank_like(cells))
