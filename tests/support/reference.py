"""The packing in plain float64 NumPy, written apart from the product's."""

import warnings

import numpy as np


def packed(train, rows, fill="mean", scale="z_score", per="column", channels=1):
    """Returns `[rows, length, channels]`."""
    train, rows = (np.float32(a).astype(float).reshape(len(a), channels, -1) for a in (train, rows))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of columns that are all NaN
        if per == "row":
            means = np.float32(np.nan_to_num(np.nanmean(train, axis=0)))
            blank = np.isnan(rows).all(axis=2, keepdims=True)
            rows = np.where(blank, means if isinstance(fill, str) else fill, rows)
        source, axis = {"column": (train, 0), "channel": (train, (0, 2)), "row": (rows, 2)}[per]

        def statistic(function, *arguments):
            return np.nan_to_num(function(source, *arguments, axis=axis, keepdims=True))

        mean, low, high = statistic(np.nanmean), statistic(np.nanmin), statistic(np.nanmax)
        lower, median, upper = (statistic(np.nanquantile, q) for q in (0.25, 0.5, 0.75))
        center, spread = {
            "z_score": (mean, np.where(high > low, statistic(np.nanstd), 0)),
            "robust": (median, upper - lower),
            "min_max": (low, high - low),
            "none": (0, 1),
        }[scale]

    filled = rows.copy()
    for line in filled.reshape(-1, filled.shape[2]):
        seen = np.flatnonzero(~np.isnan(line))
        if fill == "linear" and len(seen):
            line[:] = np.interp(np.arange(len(line)), seen, line[seen])
        for position in range(1, len(line)) if fill == "forward" else ():
            if np.isnan(line[position]):
                line[position] = line[position - 1]
    stand_in = fill if not isinstance(fill, str) else median if fill == "median" else mean
    result = (np.where(np.isnan(filled), stand_in, filled) - center) / np.where(
        spread > 0, spread, 1
    )
    if scale != "none":
        result = np.where(np.isnan(source).all(axis=axis, keepdims=True), 0, result)
    return result.swapaxes(1, 2)
