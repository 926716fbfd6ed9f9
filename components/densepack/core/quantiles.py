"""Quantiles of many rows at once. NumPy's `nanquantile` takes its rows one by one, in Python."""

import numpy as np


def quantile(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Returns that of each row of `[..., n]` values. Gaps are skipped, and only gaps give NaN."""
    if not values.size:
        return np.full(values.shape[:-1], np.nan)
    ordered = np.sort(values).reshape(-1, values.shape[-1])
    places = share * np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    ranks = np.array([np.floor(places), np.ceil(places)], int)
    low, high = ordered[np.arange(len(ordered)), ranks].astype(np.float64)
    return (low + (high - low) * (places % 1)).reshape(values.shape[:-1])
