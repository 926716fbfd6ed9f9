"""What a frequency has to provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

Integers = Any  # An int64 array, or one number. The settings must not wait for NumPy's import.


@dataclass(frozen=True)
class Frequency(ABC):
    """Numbers the periods of a regular grid. Times are milliseconds since 1970."""

    step: int  # The usual length of a period.
    phase: int = 0  # How long after the start of its period a reading comes.

    @classmethod
    @abstractmethod
    def parsed(cls, every: str, phase: int) -> "Frequency | None":
        """Returns None unless the text names a frequency of this kind."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The one spelling that is stored."""

    @property
    @abstractmethod
    def seasons(self) -> dict[str, int]:
        """The cycles after which readings may repeat, each with its number of periods."""

    @abstractmethod
    def periods(self, times: Integers) -> Integers:
        """Returns the periods whose readings are due nearest to some times."""

    @abstractmethod
    def times(self, periods: Integers) -> Integers:
        """Returns when the readings of some periods are due."""

    def offset(self, times: Integers) -> Integers:
        """Returns how long after the nearest due reading some times are."""
        return times - self.times(self.periods(times))
