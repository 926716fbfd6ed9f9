"""What a frequency has to provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

Integers = Any  # An int64 array, or one number. The settings must not wait for NumPy's import.

TOLERANCE = 0.25  # How far a time may lie from the grid, in steps.


@dataclass(frozen=True)
class Frequency(ABC):
    """Numbers the periods of a regular grid. Times are milliseconds since 1970."""

    has_dates: ClassVar[bool] = True  # Otherwise a time is a plain number.
    is_named_by_start: ClassVar[bool] = False  # Even where the data's times are the periods' ends.
    round_phase: ClassVar[int] = 0  # The phase at which the periods start as a calendar's do.

    step: int  # The usual length of a period.
    phase: int = 0  # How long after a whole number of steps the periods start.

    @classmethod
    @abstractmethod
    def parsed(cls, every: str, phase: int) -> "Frequency | None":
        """Returns None unless the text, which is in lower case, names a frequency of this kind."""

    @property
    def name(self) -> str:
        """The one spelling that is stored."""
        return self.span(1)

    @abstractmethod
    def span(self, periods: int) -> str:
        """Returns the length of so many periods, in words."""

    @property
    @abstractmethod
    def seasons(self) -> dict[str, int]:
        """The cycles after which readings may repeat, each with its number of periods."""

    @abstractmethod
    def containing(self, times: Integers) -> Integers:
        """Returns the periods that started last, at or before some times."""

    @abstractmethod
    def times(self, periods: Integers) -> Integers:
        """Returns when some periods start, which is when their readings are due."""

    def periods(self, times: Integers) -> Integers:
        """Returns the periods that the readings at some times stand for."""
        return self.containing(times + self.step // 2)

    def fits(self, times: Integers) -> Integers:
        """Returns which times are near enough to the grid to stand for a period."""
        return abs(times - self.times(self.periods(times))) <= TOLERANCE * self.step

    def after(self, times: Integers, periods: Integers) -> Integers:
        """Returns the times that lie so many periods later."""
        return self.times(self.periods(times) + periods)
