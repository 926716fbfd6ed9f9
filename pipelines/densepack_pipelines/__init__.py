"""Assembles densepack's steps into one pipeline, and runs it locally or on Kubeflow."""

from typing import TYPE_CHECKING, Any

from densepack_pipelines.config import Config, load_config

if TYPE_CHECKING:
    from densepack_pipelines.pipeline import build_pipeline

__all__ = ["Config", "build_pipeline", "load_config"]


def __getattr__(name: str) -> Any:
    if name != "build_pipeline":
        raise AttributeError(f"module 'densepack_pipelines' has no attribute {name!r}")
    from densepack_pipelines.pipeline import build_pipeline  # loads TFX, which takes seconds

    return build_pipeline
