"""`SumOver` as a Beam pipeline."""

import functools
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam

from densepack.core import files
from densepack.core.errors import InputError


def sum_over(
    new_pipeline: Callable[[], beam.Pipeline],
    scratch: str,
    function: Callable[[Any], Any],
    parts: Sequence[Any],
) -> Any:
    """Only the sum comes back, through a file. Bad input does too, because Beam would retry it."""
    result = files.join(scratch, "sum.pickle")
    with new_pipeline() as pipeline:
        _ = (
            pipeline
            | beam.Create(list(enumerate(parts)))
            | beam.MapTuple(functools.partial(_apply, function))
            | beam.CombineGlobally(_total).without_defaults()
            | beam.Map(lambda total: files.write(result, pickle.dumps(total[1])))
        )
    total = pickle.loads(files.read(result))
    if isinstance(total, InputError):
        raise total
    return total


def _apply(function: Callable[[Any], Any], number: int, part: Any) -> tuple[int, Any]:
    try:
        return number, function(part)
    except InputError as error:
        return number, error


def _total(results: Iterable[tuple[int, Any]]) -> tuple[int, Any]:
    """Adds the results up, unless one is an error. Then it returns that of the earliest part."""
    numbers, values = zip(*sorted(results, key=lambda result: result[0]), strict=True)
    for number, value in zip(numbers, values, strict=True):
        if isinstance(value, InputError):
            return number, value
    return _apply(lambda parts: sum(parts[1:], parts[0]), numbers[0], values)
