"""Pack a wide table into one filled, scaled, fixed-shape tensor, inside TFX."""

import importlib
from typing import TYPE_CHECKING, Any

from densepack.errors import InputError
from densepack.spec import PackSpec

if TYPE_CHECKING:
    from densepack.modeling.trainer import run_fn
    from densepack.packing.preprocessing import pack, preprocessing_fn
    from densepack.packing.schema import feature_spec

__all__ = ["InputError", "PackSpec", "feature_spec", "pack", "preprocessing_fn", "run_fn"]

# These load TensorFlow, which takes seconds, so they are imported on first use.
_DEFERRED = {
    "feature_spec": "packing.schema",
    "pack": "packing.preprocessing",
    "preprocessing_fn": "packing.preprocessing",
    "run_fn": "modeling.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module 'densepack' has no attribute {name!r}")
    return getattr(importlib.import_module(f"densepack.{_DEFERRED[name]}"), name)
