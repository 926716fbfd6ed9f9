"""Statistics in TFDV's form. Those of the readings are taken for all their columns at once.

TFDV's own generators spend milliseconds of Python on each column of each batch.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa
from tensorflow_data_validation import StatsOptions
from tensorflow_metadata.proto.v0 import statistics_pb2 as proto

from densepack._upstream import tfdv
from densepack.artifacts import examples
from densepack.artifacts.examples import Rows, RowSample
from densepack.core import gaps
from densepack.core.moments import Moments
from densepack.reading import stored

_BUCKETS = 20
_SAMPLE_CELLS = 1 << 21


@dataclass
class _Summary:
    moments: Moments
    zeros: np.ndarray
    sample: RowSample

    def __add__(self, other: "_Summary") -> "_Summary":
        return _Summary(
            self.moments + other.moments, self.zeros + other.zeros, self.sample + other.sample
        )


class ReadingStatistics(beam.CombineFn):
    """Gives each reading exact counts and moments, and quantiles from a sample of the rows."""

    def __init__(self, names: Sequence[str], missing: Sequence[float]) -> None:
        self._names, self._missing = names, missing
        self._size = int(np.clip(_SAMPLE_CELLS // len(names), 512, 4096))

    def create_accumulator(self) -> _Summary:
        width = len(self._names)
        return _Summary(Moments.empty(width), np.zeros(width, int), RowSample(self._size))

    def add_input(self, seen: _Summary, batch: pa.RecordBatch) -> _Summary:
        values = gaps.as_nan(stored.readings(batch, self._names), self._missing)
        sample = RowSample.of(Rows(values), self._size)
        return seen + _Summary(Moments.of(values), (values == 0).sum(axis=0), sample)

    def merge_accumulators(self, accumulators: Iterable[_Summary]) -> _Summary:
        return sum(accumulators, self.create_accumulator())

    def extract_output(self, seen: _Summary) -> proto.DatasetFeatureStatistics:
        moments = seen.moments
        found = proto.DatasetFeatureStatistics(num_examples=seen.moments.rows)
        if seen.sample.rows is None:
            return found
        ordered = np.sort(seen.sample.rows.values, axis=0)
        last = ((~np.isnan(ordered)).sum(axis=0) - 1).clip(0)
        ranks = np.outer(np.linspace(0, 1, _BUCKETS + 1), last).round().astype(int)
        edges = np.take_along_axis(ordered, ranks, axis=0).astype(np.float64)
        edges[0], edges[-1] = moments.low, moments.high
        table = zip(
            self._names,
            moments.count.tolist(),
            moments.mean,
            moments.std,
            seen.zeros,
            edges.T.tolist(),
            strict=True,
        )
        for name, count, mean, std, zeros, bounds in table:
            feature = found.features.add(
                type=proto.FeatureNameStatistics.FLOAT, path={"step": [name]}
            )
            numbers, common = feature.num_stats, feature.num_stats.common_stats
            common.num_non_missing = common.tot_num_values = count
            common.num_missing = moments.rows - count
            if not count:
                continue
            common.min_num_values = common.max_num_values = common.avg_num_values = 1
            numbers.mean, numbers.std_dev, numbers.num_zeros = mean, std, zeros
            numbers.min, numbers.median, numbers.max = bounds[:: _BUCKETS // 2]
            histogram = numbers.histograms.add(type=proto.Histogram.QUANTILES)
            for low, high in itertools.pairwise(bounds):
                histogram.buckets.add(low_value=low, high_value=high, sample_count=count / _BUCKETS)
        return found


@beam.ptransform_fn
def Statistics(
    batches: beam.PCollection, names: Sequence[str], missing: Sequence[float]
) -> beam.PCollection:
    """Gives TFDV's statistics of one split. The other columns go to its own generators."""
    stock = StatsOptions(
        num_quantiles_histogram_buckets=_BUCKETS,
        num_histogram_buckets=1,  # Nothing reads these, and each bucket costs a hundred quantiles.
        num_values_histogram_buckets=2,
        num_rank_histogram_buckets=200,
    )
    both = beam.combiners.TupleCombineFn(ReadingStatistics(names, missing), tfdv.combiner(stock))
    pairs = batches | beam.Map(_with_the_others, frozenset(names))
    return pairs | beam.CombineGlobally(both) | beam.Map(_merged)


def _with_the_others(
    batch: pa.RecordBatch, readings: frozenset[str]
) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """Returns a batch, and its columns that are neither readings nor densepack's own."""
    names = [
        name
        for name in batch.schema.names
        if name not in readings and (name == examples.TIME or not name.startswith(examples.PRIVATE))
    ]
    return batch, pa.RecordBatch.from_arrays([batch.column(name) for name in names], names)


def _merged(parts: Iterable[proto.DatasetFeatureStatistics]) -> proto.DatasetFeatureStatisticsList:
    found = proto.DatasetFeatureStatisticsList(datasets=[{}])
    for part in parts:
        found.datasets[0].MergeFrom(part)
    return found
