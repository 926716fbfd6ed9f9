"""What counts as a gap, in files and in graphs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

# These are compared in lower case, without outer spaces.
WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")


def as_nan(values: "np.ndarray", missing: Sequence[float]) -> "np.ndarray":
    """Returns a float32 copy with NaN in place of infinities and of the `missing` values."""
    import numpy as np  # The settings import this module, and `--help` must not wait for NumPy.

    values = values.astype(np.float32)
    gaps = np.isinf(values)
    for value in missing:
        gaps |= values == np.float32(value)
    np.copyto(values, np.nan, where=gaps)
    return values
