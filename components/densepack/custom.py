"""The user's own model or loss, named as `package.module:function`."""

import importlib
from collections.abc import Callable
from typing import Any

from densepack.errors import InputError


def load(path: str) -> Callable[..., Any]:
    """Imports a function by its path."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"cannot import {path}: {error}; install its package (on Kubeflow, in the image too) "
            "or, for a local run, put the module beside the config"
        ) from error
