"""Keeps the libraries' chatter away from the user."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress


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


_lock, _callers, _restore = threading.Lock(), list[None](), ExitStack()


@contextmanager
def everything_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Like `output_to`, in a notebook or a program that has streams and loggers of its own.

    Those belong to the whole process. So where calls overlap, as they do from several threads, the
    first one to start redirects them and the last one to end restores them.
    """
    with _lock:
        if not _callers:
            _restore.enter_context(_redirected(path))
        _callers.append(None)
    try:
        yield
    finally:
        with _lock:
            _callers.pop()
            if not _callers:
                _restore.close()


@contextmanager
def _redirected(path: str | os.PathLike[str]) -> Iterator[None]:
    level = logging.root.manager.disable
    with output_to(path), redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
        logging.disable(logging.WARNING)
        try:
            with warnings.catch_warnings(record=True):
                yield
        finally:
            logging.disable(level)
