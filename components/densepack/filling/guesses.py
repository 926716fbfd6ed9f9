"""Simple guesses at what a gap held. No guess of a cell draws on that cell's own reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from densepack.filling.likeness import Likeness

_CYCLES = 14  # A profile draws on so many seasons before and after.
_PHASES = 100  # And it is smoothed over one such part of a season.
_WIDTHS = (2, 8)  # Of the local means, in steps.


@dataclass(frozen=True)
class Block:
    """Readings side by side: periods by series, or a table's rows by its columns."""

    values: np.ndarray  # [samples, variables], with NaN for a gap.
    usual: np.ndarray  # The same shape, from all of the data. It is the last resort.
    along: int  # The axis on which neighbours in time lie.
    seasons: tuple[int, ...] = ()  # Their lengths, in samples.

    def without(self, hidden: np.ndarray) -> "Block":
        """Returns the block with more gaps."""
        return replace(self, values=np.where(hidden, np.nan, self.values))


class Neighbours:
    """The nearest reading on each side of every gap. At an end, one side stands in for both."""

    def __init__(self, is_read: np.ndarray, axis: int) -> None:
        self._axis = axis
        length = is_read.shape[axis]
        places = np.expand_dims(np.arange(length, dtype=np.int32), 1 - axis)
        before = np.maximum.accumulate(np.where(is_read, places, -1), axis)
        backwards = np.flip(np.where(is_read, places, length), axis)
        after = np.flip(np.minimum.accumulate(backwards, axis), axis)
        self.since = np.where(before < 0, length, places - before)
        self.until = np.where(after == length, length, after - places)
        self._before = np.where(before < 0, after, before).clip(0, length - 1)
        self._after = np.where(after == length, before, after).clip(0, length - 1)
        self._share = np.float32(self.since / np.maximum(1, self.since + self.until))

    def sides(self, values: np.ndarray) -> list[np.ndarray]:
        """Returns the values before and after."""
        return [np.take_along_axis(values, at, self._axis) for at in (self._before, self._after)]

    def between(self, values: np.ndarray) -> np.ndarray:
        """Interpolates linearly. Where there is no reading at all, NaN stays."""
        before, after = self.sides(values)
        return before + (after - before) * self._share

    def fitted(self, guess: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Moves a guess, so that it meets the readings on both sides of each gap."""
        return guess + np.nan_to_num(self.between(values - guess))


def guesses(block: Block, near: Neighbours, cells: np.ndarray) -> Iterator[np.ndarray]:
    """Yields guesses of some cells. The values must have been scaled to a spread of 1."""
    values = block.values
    block = replace(block, usual=_or_else(_mean_by_phase(block), block.usual))
    yield _or_else(near.between(values), block.usual)[cells]
    for width in _WIDTHS:
        yield _or_else(_local_mean(values, width, block.along), block.usual)[cells]
    profiles = [_profile(block, season) for season in block.seasons] or [block.usual]
    for profile in profiles:
        yield profile[cells]
        yield near.fitted(profile, values)[cells]
    if values.shape[1] == 1:
        return
    profile = np.mean(profiles, axis=0)
    is_read = ~np.isnan(values)
    # The others have gaps too, so a first round fills those better for the second.
    rough = near.fitted(profile, values)
    first = profile + Likeness(rough - profile, profile, is_read).regressed()
    rough = near.fitted(first, values)
    yield first[cells]
    yield rough[cells]
    likeness = Likeness(rough, profile, is_read)
    second = likeness.regressed()
    yield second[cells]
    yield near.fitted(second, values)[cells]
    yield _or_else(likeness.by_analogues(cells), second)[cells]


def _or_else(guess: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(guess), other, guess)


def _ratio(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 1e-6, weights, np.nan)


def _sums_and_weights(values: np.ndarray) -> np.ndarray:
    return np.stack([np.nan_to_num(values), ~np.isnan(values)], dtype=np.float32)


def _in_cycles(values: np.ndarray, season: int) -> np.ndarray:
    """Returns the sums and the weights, each as `[cycles, season, variables]`."""
    both = np.pad(_sums_and_weights(values), [(0, 0), (0, -len(values) % season), (0, 0)])
    return both.reshape(2, -1, season, values.shape[1])


def _mean_by_phase(block: Block) -> np.ndarray:
    """Unlike the block's `usual`, this owes nothing to the readings that are hidden."""
    season = min(block.seasons, default=1)
    means = _ratio(*_in_cycles(block.values, season).sum(axis=1))
    return means[np.arange(len(block.values)) % season]


def _local_mean(values: np.ndarray, width: int, axis: int) -> np.ndarray:
    return _ratio(
        *ndimage.gaussian_filter1d(_sums_and_weights(values), width, axis + 1, truncate=3)
    )


def _profile(block: Block, season: int) -> np.ndarray:
    """Returns the mean at the same time of other seasons, of which the nearer count for more."""
    samples, variables = block.values.shape
    distances = np.abs(np.arange(-_CYCLES, _CYCLES + 1))
    weights = (distances > 0) / (1 + distances)
    both = ndimage.convolve1d(_in_cycles(block.values, season), weights, 1, mode="constant")
    both = both.reshape(2, -1, variables)[:, :samples]
    smoothed = ndimage.gaussian_filter1d(both, min(season, 288) / _PHASES, 1, truncate=2)
    return _or_else(_ratio(*smoothed), block.usual)
