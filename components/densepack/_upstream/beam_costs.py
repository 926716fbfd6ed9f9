"""Work that Beam repeats for each of a pipeline's hundreds of transforms.

On small data it would be a quarter of a run. None of this changes a result, so it does not matter
that it is not applied on a distributed runner's workers.
"""

import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.worker import statecache
from apache_beam.transforms import core


@contextmanager
def cut() -> Iterator[None]:
    """Remembers methods' signatures and views of options, and weighs side inputs only roughly."""
    inspected, view_as = core.get_function_args_defaults, PipelineOptions.view_as
    signatures: dict[Any, tuple[list[str], list[Any]]] = {}
    views: dict[tuple[int, type], PipelineOptions] = {}

    def signature(function: Any) -> tuple[list[str], ...]:
        if not inspect.ismethod(function):
            return inspected(function)
        if function.__func__ not in signatures:
            signatures[function.__func__] = inspected(function)
        return tuple(map(list, signatures[function.__func__]))

    @functools.wraps(view_as)
    def view(options: PipelineOptions, kind: type) -> PipelineOptions:
        # A view shares these values with its options, and keeps them alive.
        if (key := (id(options._all_options), kind)) not in views:
            views[key] = view_as(options, kind)
        return views[key]

    with (
        mock.patch.object(core, "get_function_args_defaults", signature),
        mock.patch.object(PipelineOptions, "view_as", view),
        mock.patch.object(statecache, "get_deep_size", sys.getsizeof),
    ):
        yield
