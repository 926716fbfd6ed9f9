"""Work that is done part by part: in a plain loop here, or by Beam inside a pipeline's step."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

_Part = TypeVar("_Part")
_Sum = TypeVar("_Sum")


class SumOver(Protocol):
    """Applies a function to each of one or more parts, and adds the results up in any order."""

    def __call__(self, function: Callable[[_Part], _Sum], parts: Sequence[_Part]) -> _Sum: ...


def in_a_loop(function: Callable[[_Part], _Sum], parts: Sequence[_Part]) -> _Sum:
    """Takes the parts one after the other, in this process."""
    return functools.reduce(operator.add, map(function, parts))
