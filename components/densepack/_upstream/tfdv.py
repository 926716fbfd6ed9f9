"""The insides of TFDV's `GenerateStatistics`."""

import apache_beam as beam
from tensorflow_data_validation import StatsOptions
from tensorflow_data_validation.statistics import stats_impl


def combiner(options: StatsOptions) -> beam.CombineFn:
    """Returns the part of that transform that turns batches into one `DatasetFeatureStatistics`.

    Its other stages serve slices and counters, and take most of the time on a small table.
    """
    generators = stats_impl.get_generators(options, in_memory=True)
    return stats_impl._CombinerStatsGeneratorsCombineFn(generators)
