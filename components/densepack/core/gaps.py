"""What counts as a gap, in files and in graphs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

# These are compared in lower case, without outer spaces.
WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")
# Numbers that loggers write in place of a reading. The user is asked what they mean.
MARKERS = (-1, -9, -99, -999, -9999, -99.9, -999.9, -200, 999, 9999, 99999, 999.9, 65535)


def stands_apart(marker: float, low: float, high: float) -> bool:
    """Whether one of `MARKERS` is unlike readings that lie between two values."""
    far = max(float(low) - marker, marker - float(high)) > (float(high) - float(low)) / 2
    return far or marker < 0 <= low < high - 1


def as_nan(
    values: "np.ndarray", missing: Sequence[float], precision: Any = "float32"
) -> "np.ndarray":
    """Returns a copy with NaN in place of infinities and of the `missing` values."""
    import numpy as np  # The settings import this module, and `--help` must not wait for NumPy.

    values = values.astype(precision)
    gaps = np.isinf(values)
    for value in missing:
        gaps |= values.astype(np.float32, copy=False) == np.float32(value)
    np.copyto(values, np.nan, where=gaps)
    return values
