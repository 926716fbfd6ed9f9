"""Assembles densepack's steps into one pipeline, and runs it locally or on Kubeflow."""

import importlib
from typing import TYPE_CHECKING, Any

from densepack_pipelines.config import Config, load_config

if TYPE_CHECKING:
    from densepack_pipelines.pipeline import build_pipeline, build_predict_pipeline
    from densepack_pipelines.runners.filling import fill
    from densepack_pipelines.runners.python import Result, backtest, run

__all__ = [
    "Config",
    "Result",
    "backtest",
    "build_pipeline",
    "build_predict_pipeline",
    "fill",
    "load_config",
    "run",
]

# These load libraries that take seconds, so they are imported on first use.
_DEFERRED = dict.fromkeys(("Result", "backtest", "run"), "runners.python")
_DEFERRED |= dict.fromkeys(("build_pipeline", "build_predict_pipeline"), "pipeline")
_DEFERRED |= {"fill": "runners.filling"}


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module 'densepack_pipelines' has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_DEFERRED[name]}"), name)
