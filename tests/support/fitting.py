"""The packing's own fit and graph, without a Beam pipeline round them."""

import numpy as np

from densepack.packing import arithmetic
from densepack.packing.analyzer import Fit
from densepack.packing.scaling import fitted_scaling

FILLS = ["mean", "median", "linear", "forward", -2.5]
SCALES = ["z_score", "robust", "min_max", "none"]


def fit(spec, values, batch=1000, shards=1):
    combiner, values = Fit(spec), np.float32(values)
    totals = [combiner.create_accumulator() for _ in range(shards)]
    for number, start in enumerate(range(0, len(values), batch)):
        combiner.add_input(totals[number % shards], (values[start : start + batch],))
    return combiner.extract_output(combiner.merge_accumulators(totals))


def apply(layout, values):
    features = arithmetic.apply(np.float32(values), fitted_scaling(layout), layout.pack)
    return features[layout.pack.key].numpy()
