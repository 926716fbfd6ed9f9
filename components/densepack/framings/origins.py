"""Which of a panel's windows are cut. A window is known by its series and its origin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from densepack.artifacts.windows import WindowSpec
from densepack.series import windows
from densepack.series.catalog import Catalog
from densepack.series.findings import Counts
from densepack.series.stretches import NEVER, Stretches, ordinals, overlap
from densepack.series.windows import Places


class Origins(ABC):
    """A choice of windows. It can be sent to a worker."""

    @abstractmethod
    def among(self, stretches: Stretches, own: range, counts: Counts) -> Places:
        """Returns the chosen windows of some series whose origins lie in some periods."""


@dataclass(frozen=True)
class StridedOrigins(Origins):
    """Every n-th origin between two periods, wherever a series has room for a window."""

    spec: WindowSpec
    catalog: Catalog
    first: int = -NEVER
    last: int = NEVER
    stride: int = 1
    is_staggered: bool = False  # Whether each series starts its strides at another period.
    pads_every_series: bool = False  # Otherwise only a short one is padded.
    needs_targets: bool = True

    def among(self, stretches: Stretches, own: range, counts: Counts) -> Places:
        wanted = [overlap(self.of(series), own) for series in stretches.series.tolist()]
        return _with_readings(stretches, self.spec, wanted, self.needs_targets, counts)

    def count(self) -> int:
        """Returns how many there would be if the series had no gaps."""
        return sum(len(self.of(series)) for series in range(len(self.catalog)))

    def of(self, series: int) -> range:
        """Returns the origins whose window lies within a series. A short one's may start sooner.

        Training must not depend on whether a series goes on after the split. So there a series is
        as long as its part before the split, and a window needs only its first target within it.
        """
        spec = self.spec
        extent = self.catalog[series]
        is_training = self.first == -NEVER
        seen = extent.until(self.last + spec.horizon) if is_training else extent
        is_padded = self.pads_every_series or spec.is_short(seen.length)
        low = max(self.first, extent.first + (0 if is_padded else spec.min_history - 1))
        anchor = (self.last if is_training else self.first) + series * self.is_staggered
        low += (anchor - low) % self.stride
        high = min(self.last, extent.last - (1 if is_training else spec.horizon))
        return range(low, high + 1, self.stride)


@dataclass(frozen=True)
class LatestOrigins(Origins):
    """One origin for each series."""

    spec: WindowSpec
    origins: Sequence[int]

    def among(self, stretches: Stretches, own: range, counts: Counts) -> Places:
        latest = (self.origins[series] for series in stretches.series.tolist())
        wanted = [overlap(range(origin, origin + 1), own) for origin in latest]
        return _with_readings(stretches, self.spec, wanted, False, counts)


@dataclass(frozen=True)
class SharedOrigins(Origins):
    """The same origins for all the series, whatever readings their windows have."""

    origins: np.ndarray

    def among(self, stretches: Stretches, own: range, counts: Counts) -> Places:
        origins = self.origins[(self.origins >= own.start) & (self.origins < own.stop)]
        which = np.arange(len(stretches.series))
        return Places(which.repeat(len(origins)), np.tile(origins, len(which)))


@dataclass(frozen=True)
class SummedOrigins(Origins):
    """The same origins for all the series, so that their forecasts can be added up."""

    spec: WindowSpec
    origins: range
    first_sum: int = NEVER  # The series from this one on need no history, since they are totals.

    def among(self, stretches: Stretches, own: range, counts: Counts) -> Places:
        origins = np.array(overlap(self.origins, own), np.int64)
        places = SharedOrigins(origins).among(stretches, own, counts)
        has_history, _ = windows.have_readings(stretches, self.spec, places)
        is_kept = has_history | (stretches.series[places.which] >= self.first_sum)
        counts["no history"] += np.count_nonzero(~is_kept)
        return places.only(is_kept)


def _with_readings(
    stretches: Stretches, spec: WindowSpec, wanted: list[range], needs_targets: bool, counts: Counts
) -> Places:
    """Takes the origins that are wanted of each stretch, and counts those that are left out."""
    table = np.array([(own.start, own.step, len(own)) for own in wanted], int).reshape(-1, 3)
    firsts, strides, sizes = table.T
    which = np.arange(len(wanted)).repeat(sizes)
    places = Places(which, firsts[which] + strides[which] * ordinals(sizes))
    has_history, has_targets = windows.have_readings(stretches, spec, places)
    has_targets |= not needs_targets
    counts["no history"] += np.count_nonzero(~has_history)
    counts["no target"] += np.count_nonzero(has_history & ~has_targets)
    return places.only(has_history & has_targets)
