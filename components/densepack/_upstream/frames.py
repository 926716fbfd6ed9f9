"""Room for Python's call stack.

CPython keeps its frames in chunks of 16 kB. It maps a new chunk when a call passes the end of the
last one, and unmaps that on the return. Tracing and pickling do so all the time, which would take
a tenth of a small run.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def roomy(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Runs the function, and all that it calls, in one large chunk."""

    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return function(*arguments, **options)

    # A chunk's size is a power of two, so a frame of just over 512 kB leaves nearly as much free.
    call.__code__ = call.__code__.replace(co_stacksize=1 << 16)
    return functools.wraps(function)(call)
