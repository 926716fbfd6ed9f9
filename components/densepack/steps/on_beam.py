"""`SumOver` as a Beam pipeline."""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from densepack.core import files, parallel
from densepack.core.errors import InputError

_MOST_SHARES = 1024

_Result = tuple[int, Any]  # The number of a share, and its sum or its `InputError`.


def sum_over(
    new_pipeline: Callable[[], beam.Pipeline],
    scratch: str,
    function: Callable[[Any], Any],
    parts: Sequence[Any],
) -> Any:
    """The work goes to the workers through a file, and its sum comes back through one.

    So the job's graph stays small however many files there are. Bad input comes back as a result
    too, because a runner would retry it.
    """
    # Dask would take a pass whose paths it has seen for the earlier one, and give that result.
    folder = files.join(scratch, uuid.uuid4().hex)
    plan, result = files.join(folder, "plan.pickle"), files.join(folder, "sum.pickle")
    size = -(-len(parts) // _MOST_SHARES)
    shares = [parts[start : start + size] for start in range(0, len(parts), size)]
    files.write(plan, pickle.dumps((function, shares)))
    with new_pipeline() as pipeline:
        _ = (
            pipeline
            | beam.Create(range(len(shares)))
            | beam.ParDo(_Apply(plan))
            | beam.CombineGlobally(_total).without_defaults()
            | beam.Map(_store, result)
        )
    total = pickle.loads(files.read(result))
    if isinstance(total, InputError):
        raise total
    return total


class _Apply(beam.DoFn):
    def __init__(self, plan: str) -> None:
        self._plan = plan

    def setup(self) -> None:
        self._function, self._shares = pickle.loads(files.read(self._plan))

    def process(self, number: int) -> Iterator[_Result]:
        yield _summed(number, self._function, self._shares[number])


def _summed(number: int, function: Callable[[Any], Any], parts: Sequence[Any]) -> _Result:
    try:
        return number, parallel.in_a_loop(function, parts)
    except InputError as error:
        return number, error


def _total(results: Iterable[_Result]) -> _Result:
    """Adds the results up, unless one is an error. Then it returns that of the earliest share."""
    results = sorted(results, key=lambda result: result[0])
    errors = (result for result in results if isinstance(result[1], InputError))
    return next(errors, None) or _summed(results[0][0], lambda result: result[1], results)


def _store(total: _Result, path: str) -> None:
    files.write(path, pickle.dumps(total[1]))
