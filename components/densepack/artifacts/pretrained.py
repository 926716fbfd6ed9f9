"""`pretrained.json`, and what a pretrained model may cost."""

from typing import ClassVar

from densepack.artifacts.record import Record
from densepack.artifacts.windows import WindowSpec

MOST_HISTORY = 8192
_PATCH = 16
_TOKENS = 16_000  # Each sample of windows has about so many, which take a minute on two cores.
_FEWEST_WINDOWS = 32


class PretrainedRecord(Record):
    """An export has one if it holds a pretrained model's weights."""

    file_name: ClassVar[str] = "assets.extra/pretrained.json"

    name: str
    revision: str  # The Hub's commit, or else a hash of the weights.
    share: float  # Of the blend.


def most_windows(spec: WindowSpec) -> int:
    """Returns how many windows the model is validated on, evaluated on or monitored on."""
    patches = (min(spec.history, MOST_HISTORY) + spec.horizon) // _PATCH + 2
    return max(_FEWEST_WINDOWS, _TOKENS // (patches * spec.depth))
