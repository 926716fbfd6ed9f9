"""What is normal for each series, and the episodes in which it was not."""

from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from densepack.core.outliers import Fences


class Norm(BaseModel):
    """How one value of one series usually behaves. Its broken stretches have no part in this."""

    readings: int
    run: int  # The most equal readings in a row that are usual.
    gap: int  # The most gaps in a row that are usual.
    median: float
    bounds: tuple[float, float]  # Readings that stay outside these have shifted.
    # The usual level of a day or a like block of time, between the bounds for that.
    level: tuple[float, float, float] | None = None

    @cached_property
    def fences(self) -> tuple[float, float]:
        """A reading outside these is an outlier."""
        low, high = self.bounds
        slack = (high - low) / 4  # The bounds lie so far outside the usual range, or further.
        fences = Fences.round(low + slack, high - slack)
        return float(fences.low), float(fences.high)

    def side_of(self, other: "Norm") -> int:
        """Returns 1 or -1 if another norm lies above or below this one's bounds, and else 0."""
        if self.level and other.level:
            return (other.level[1] > self.level[2]) - (other.level[1] < self.level[0])
        return (other.median > self.bounds[1]) - (other.median < self.bounds[0])


class Episode(BaseModel):
    """A stretch of time in which a series seems to be broken."""

    model_config = ConfigDict(frozen=True)

    series: str
    kind: Literal["silent", "stuck", "shifted"]
    first: int  # These two are periods, and the next two their times.
    last: int
    start: str
    end: str
    value: float = 0  # Where it is stuck, or where it has shifted to.
    usual: float = 0

    @property
    def text(self) -> str:
        """The episode in words."""
        return (
            f"{self.series} "
            + {
                "silent": f"is silent from {self.start} to {self.end}",
                "stuck": f"is stuck at {self.value:.7g} from {self.start} to {self.end}",
                "shifted": (
                    f"has shifted to another level or unit from about {self.start} to {self.end}: "
                    f"it is near {self.value:.4g}, and usually near {self.usual:.4g}"
                ),
            }[self.kind]
        )

    def overlaps(self, other: "Episode") -> bool:
        """Whether both could be one fault."""
        same = (self.series, self.kind) == (other.series, other.kind)
        return same and self.first <= other.last and other.first <= self.last


class Trace(BaseModel):
    """A series over all of the data's time, in bins of `Health.bin` periods."""

    series: str
    means: list[float | None]
    gaps: list[float]  # The share of each bin's periods.


class Health(BaseModel):
    """The health of a dataset's series."""

    norms: dict[str, Norm]  # By the series' name, in the form in which keys are compared.
    episodes: list[Episode]
    first: int  # The period at which the traces start.
    last: int
    bin: int
    traces: list[Trace]  # Of a few series, and first of those that have episodes.
