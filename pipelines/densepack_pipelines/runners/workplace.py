"""Where a command does its passes over the data: in this process, or on a Beam runner."""

import functools
import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from densepack.core import files
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver


def anywhere(path: str) -> str:
    """Returns a path that a worker can follow, whatever its working folder."""
    return path if files.is_url(path) else os.path.abspath(path)


@contextmanager
def beside(out: str | None, beam_args: Sequence[str]) -> Iterator[tuple[str, SumOver | None]]:
    """Yields a scratch folder and the way to run. For workers, the folder lies beside `out`."""
    if not beam_args:
        with tempfile.TemporaryDirectory() as scratch:
            yield scratch, None
        return
    if not out:
        raise InputError("--beam-arg needs --out, in a folder that the workers can write to")
    from densepack._upstream.local_runner import pipeline_for
    from densepack.steps import on_beam

    folder = posixpath.dirname(anywhere(out))
    scratch = files.join(folder, f"_densepack-{uuid.uuid4().hex}")
    try:
        yield scratch, functools.partial(on_beam.sum_over, lambda: pipeline_for(beam_args), scratch)
    finally:
        files.delete_tree(scratch)
