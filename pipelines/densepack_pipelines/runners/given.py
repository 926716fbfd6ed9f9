"""The config and the data that a Python function is given."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from densepack.reading.frames import FrameTable
from densepack_pipelines.config import Config, load_config
from densepack_pipelines.runners import roots


def source_of(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
) -> Mapping[str, Any] | str | os.PathLike[str]:
    """Returns what `load_config` takes."""
    return config.model_dump(mode="json") if isinstance(config, Config) else config


def config_and_frame(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    data: pd.DataFrame | str | os.PathLike[str] | None,
    load: Callable[..., Config] = load_config,
) -> tuple[Config, FrameTable | None]:
    """A path or a DataFrame takes the place of the config's own data."""
    frame = None if isinstance(data, str | os.PathLike) else data
    paths = {"path": data if frame is None else roots.FRAME, "train": None, "eval": None}
    loaded = load(source_of(config), {} if data is None else {"data": paths})
    return loaded, None if frame is None else FrameTable(frame, loaded.data)
