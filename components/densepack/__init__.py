"""From wide tables and readings in time to a served model, inside TFX."""

import importlib
from typing import TYPE_CHECKING, Any

from densepack.core.errors import InputError
from densepack.job.requested import Settings
from densepack.settings.packing import PackSpec

if TYPE_CHECKING:
    from densepack.loaded import Model, load
    from densepack.modeling.trainer import run_fn
    from densepack.packing.preprocessing import pack, preprocessing_fn
    from densepack.packing.schema import feature_spec

__all__ = [
    "InputError",
    "Model",
    "PackSpec",
    "Settings",
    "feature_spec",
    "load",
    "pack",
    "preprocessing_fn",
    "run_fn",
]

# These load libraries that take seconds, so they are imported on first use.
_DEFERRED = {
    "Model": "loaded",
    "feature_spec": "packing.schema",
    "load": "loaded",
    "pack": "packing.preprocessing",
    "preprocessing_fn": "packing.preprocessing",
    "run_fn": "modeling.trainer",
}


def __getattr__(name: str) -> Any:
    if name == "components":
        return importlib.import_module("densepack.components")
    if name not in _DEFERRED:
        raise AttributeError(f"module 'densepack' has no attribute {name!r}")
    return getattr(importlib.import_module(f"densepack.{_DEFERRED[name]}"), name)
