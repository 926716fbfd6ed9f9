"""Tells wild readings, such as a counter's overflow, from those that are merely large."""

import numpy as np

_FEWEST = 20
_TAIL = 50  # At each end, at most one reading in so many can be wild.
_GAP = 5


def fences(values: np.ndarray) -> tuple[float, float]:
    """Returns the bounds outside which a reading is wild.

    Wild readings are rare, and lie apart from all the others by five times the others' range. So a
    long tail is not wild, and neither is a rare event in a series that is otherwise constant.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _FEWEST:
        return -np.inf, np.inf
    return -_upper(-ordered[::-1]), _upper(ordered)


def _upper(ordered: np.ndarray) -> float:
    count = max(1, len(ordered) // _TAIL)
    tail = ordered[-count - 1 :].astype(np.float64)
    reach = np.where(tail > ordered[count], _GAP * (tail - ordered[count]), np.inf)
    first_gap = np.append(tail[1:] - tail[:-1] >= reach[:-1], True).argmax()
    return float(tail[first_gap] + reach[first_gap])
