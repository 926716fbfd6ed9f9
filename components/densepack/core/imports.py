"""Code that is named as text, in the form `package.module:function`."""

import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from densepack.core.errors import InputError


def load(path: str) -> Any:
    """Imports a function or a class by its path."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"cannot import {path}: {error}; install its package (on Kubeflow, in the image too) "
            "or, for a local run, put the module beside the config"
        ) from error


@contextmanager
def from_folders(folders: Iterable[Path]) -> Iterator[None]:
    """Lets the user's modules be found in some folders."""
    before = list(sys.path), sys.dont_write_bytecode
    sys.path += map(str, folders)
    sys.dont_write_bytecode = True  # A stale .pyc of that code could outlive a quick edit.
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = before
