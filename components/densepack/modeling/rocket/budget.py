"""How many features the default model gets: few rows can afford many, and many rows need fewer."""

import numpy as np

from densepack.artifacts.layout import Budget, Layout
from densepack.modeling.rocket.kernels import DILATIONS

MANY_ROWS = 3000

_RESPONSES = 1e9  # How many the kernels give in one pass over the training rows.
_VIEWS = 2  # The readings, and their differences.
_FEWEST_KERNELS, _MOST_KERNELS = 8, 128
_FEWEST_POSITIONS, _USUAL_POSITIONS, _MOST_POSITIONS = 64, 256, 1024


def of(layout: Layout) -> Budget:
    """Takes the layout that was fitted on the training rows."""
    rows = layout.columns[0].observed + layout.columns[0].missing
    dearness = 1 + (layout.pack.depth - 1) / 6  # Six channels cost as much as pooling a response.
    responses = _RESPONSES / (rows * dearness * DILATIONS * _VIEWS)
    most = min(responses / _USUAL_POSITIONS, _MOST_KERNELS / dearness**0.5)
    kernels = max(_FEWEST_KERNELS, int(most))
    positions = np.clip(responses / kernels, _FEWEST_POSITIONS, _MOST_POSITIONS)
    stride = max(1, round(layout.pack.length / positions))
    return Budget(kernels=kernels, stride=stride, overlap=rows <= MANY_ROWS)
