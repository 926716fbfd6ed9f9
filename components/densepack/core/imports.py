"""Code that is named as text, in the form `package.module:function`."""

import importlib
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
