"""Compares new data with the data that the served model was trained on.

A finding needs a change that is large, and that chance cannot explain in samples of these sizes
even when every column is tested. So two small samples of one source raise no alarm, and neither
does a trifling change in a large one.
"""

import math
from dataclasses import dataclass

import numpy as np
from tensorflow_metadata.proto.v0 import statistics_pb2

from densepack.core.moments import Moments

_FALSE_ALARM = 1e-4  # for each test, over all columns together
_GAP_CHANGE = 0.1
_MEAN_CHANGE = 0.5  # standard deviations
_RANK_CHANGE = 0.2
_SHARE_CHANGE = 0.1


@dataclass
class Profile:
    """Some columns of TFDV's statistics."""

    moments: Moments
    quantiles: np.ndarray  # [columns, boundaries], from the least value to the greatest

    @classmethod
    def of(
        cls, statistics: statistics_pb2.DatasetFeatureStatistics, names: tuple[str, ...]
    ) -> "Profile":
        """Picks the named numeric columns."""
        features = {feature.path.step[0]: feature.num_stats for feature in statistics.features}
        numbers = [features[name] for name in names]
        table = [(_observed(n), n.mean, n.std_dev, n.min, n.max) for n in numbers]
        count, mean, std, low, high = np.array(table, np.float64).T
        low[count == 0] = high[count == 0] = np.nan
        edges = [_boundaries(column) for column in numbers]
        width = max(2, *map(len, edges))
        quantiles = np.array([row if len(row) == width else [np.nan] * width for row in edges])
        return cls(
            Moments(statistics.num_examples, count, mean, std**2 * count, low, high), quantiles
        )


def _observed(column: statistics_pb2.NumericStatistics) -> int:
    gaps = max((histogram.num_nan for histogram in column.histograms), default=0)
    return column.common_stats.tot_num_values - gaps


def _boundaries(column: statistics_pb2.NumericStatistics) -> list[float]:
    for histogram in column.histograms:
        if histogram.type == statistics_pb2.Histogram.QUANTILES and histogram.buckets:
            return [histogram.buckets[0].low_value, *(b.high_value for b in histogram.buckets)]
    return []


def compare(old: Profile, new: Profile, names: tuple[str, ...]) -> dict[str, list[str]]:
    """Returns each finding with its columns. A column has only its most telling finding."""
    a, b = old.moments, new.moments
    surprise = math.log(2 * len(names) / _FALSE_ALARM)  # a chance is small below exp(-surprise)
    z = math.sqrt(2 * surprise)
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = _share_changed(a.count, a.rows, b.count, b.rows, _GAP_CHANGE, z)
        # At most this share of the old values equalled the one value that is left.
        common = ((old.quantiles == b.low[:, None]).sum(axis=1) + 1) / (old.quantiles.shape[1] - 1)
        sizes = 1 / (1 / a.count + 1 / b.count)
        stuck = (b.low == b.high) & (a.low < a.high) & (-np.log(common) * sizes > surprise)
        change = b.mean - a.mean
        noise = np.maximum(a.std, b.std) / np.sqrt(sizes)
        moved = (np.abs(change) > np.maximum(_MEAN_CHANGE * a.std, z * noise)) & (sizes >= 5)
        moved &= ~np.isclose(a.mean, b.mean, rtol=1e-6, atol=0)
        distance = np.maximum(_rank_gap(old, new), _rank_gap(new, old))
        reshaped = distance > np.maximum(_RANK_CHANGE, np.sqrt(surprise / 2 / sizes))

    findings: dict[str, list[str]] = {}
    for i in np.flatnonzero(gaps | stuck | moved | reshaped):
        if gaps[i] and not b.count[i]:
            finding = "no readings any more"
        elif stuck[i]:
            finding = f"stuck at {b.low[i]:g}"
        elif gaps[i]:
            finding = f"{'more' if b.count[i] / b.rows < a.count[i] / a.rows else 'fewer'} gaps"
        elif moved[i]:
            finding = f"values are {'higher' if change[i] > 0 else 'lower'}"
        else:
            finding = "values are spread differently"
        findings.setdefault(finding, []).append(names[i])
    return findings


def _rank_gap(one: Profile, other: Profile) -> np.ndarray:
    """A lower bound on how far one distribution function rises above the other."""
    if one.quantiles.shape != other.quantiles.shape:
        return np.zeros(len(one.quantiles))
    buckets = one.quantiles.shape[1] - 1
    at_most = (other.quantiles[:, None, :] <= one.quantiles[:, :, None]).sum(axis=2) / buckets
    return (np.arange(buckets + 1) / buckets - at_most).max(axis=1)


def _share_changed(
    old: np.ndarray, old_rows: int, new: np.ndarray, new_rows: int, least: float, z: float
) -> np.ndarray:
    pooled = (old + new) / (old_rows + new_rows)
    noise = np.sqrt(pooled * (1 - pooled) * (1 / old_rows + 1 / new_rows))
    return np.abs(new / new_rows - old / old_rows) > np.maximum(least, z * noise)


def compare_shares(old: dict[str, int], new: dict[str, int], kind: str = "class") -> list[str]:
    """Returns a finding for each class or category whose share of the rows has changed."""
    names = list(old | new)
    before, now = (np.array([counts.get(name, 0) for name in names]) for counts in (old, new))
    z = math.sqrt(2 * math.log(2 * len(names) / _FALSE_ALARM))
    changed = _share_changed(before, before.sum(), now, now.sum(), _SHARE_CHANGE, z)
    before, now = before / before.sum(), now / now.sum()
    return [
        f"{kind} {names[i]}: {now[i]:.0%} of the rows, from {before[i]:.0%}"
        for i in np.flatnonzero(changed)
    ]
