"""Work that is done part by part: in a plain loop here, or by Beam inside a pipeline's step."""

import functools
import operator
import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

from densepack.core import files

_Part = TypeVar("_Part")
_Sum = TypeVar("_Sum")
_Batch = TypeVar("_Batch")


class SumOver(Protocol):
    """Applies a function to each of one or more parts, and adds the results up in any order."""

    def __call__(self, function: Callable[[_Part], _Sum], parts: Sequence[_Part]) -> _Sum: ...


def in_a_loop(function: Callable[[_Part], _Sum], parts: Sequence[_Part]) -> _Sum:
    """Takes the parts one after the other, in this process."""
    return functools.reduce(operator.add, map(function, parts))


def streamed(
    function: Callable[[_Part], Generator[_Batch, None, _Sum]],
    parts: Sequence[_Part],
    scratch: str | None,
    sum_over: SumOver | None,
) -> Generator[_Batch, None, _Sum]:
    """Yields each part's batches in order, and returns the sum of what the function returns.

    With `sum_over`, workers write the batches to a folder first. Otherwise they are made here.
    """
    if not (sum_over and scratch):
        total = yield from function(parts[0])
        for part in parts[1:]:
            total = operator.add(total, (yield from function(part)))
        return total
    paths = [files.join(scratch, f"{number}.lines") for number in range(len(parts))]
    total = sum_over(functools.partial(_to_file, function), list(zip(parts, paths, strict=True)))
    for path in paths:
        with files.reader(path) as file, suppress(EOFError):
            while True:
                yield pickle.load(file)
    return total


def _to_file(
    function: Callable[[_Part], Generator[_Batch, None, _Sum]], work: tuple[_Part, str]
) -> _Sum:
    """Runs on a worker. A second try replaces the first one's file."""
    part, path = work
    batches = function(part)
    with files.replacing(path) as file:
        while True:
            try:
                pickle.dump(next(batches), file)
            except StopIteration as end:
                return end.value
