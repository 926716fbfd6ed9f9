"""Keeps the libraries' chatter away from the user."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def output_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Sends standard output and error to a file. C++ libraries write to the descriptors."""

    def flush() -> None:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()

    with ExitStack() as stack, open(path, "w") as log:
        flush()
        for descriptor in 1, 2:
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            os.dup2(log.fileno(), descriptor)
        stack.callback(flush)
        yield
