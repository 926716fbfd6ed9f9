"""`densepack_pipelines.fill`, for a notebook or a program."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from densepack.filling.job import Filling
from densepack_pipelines.config import Config, load_config_to_fill
from densepack_pipelines.runners import given


def fill(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    data: pd.DataFrame | str | os.PathLike[str] | None = None,
    *,
    broken: bool = False,
) -> pd.DataFrame:
    """Returns what `densepack fill` would write. Its warnings become Python's.

    `attrs["errors"]` holds each value's mean absolute error on hidden readings.

    Args:
        config: The path of a config, a mapping of its sections, or a loaded one.
        data: A DataFrame or a path, in place of the config's own data.
        broken: Whether stuck and shifted stretches are replaced too.

    Raises:
        InputError: If the settings or the data cannot be used as they are.
    """
    loaded, table = given.config_and_frame(config, data, load_config_to_fill)
    with tempfile.TemporaryDirectory() as scratch:
        filling = Filling(loaded, scratch, frame=table, broken=broken)
        found = pd.concat(map(pd.DataFrame, filling.columns()), ignore_index=True)
    for warning in filling.warnings:
        warnings.warn(warning, stacklevel=2)
    if isinstance(data, pd.DataFrame) and not loaded.data.series:
        found = _like(data, found)
    found.attrs["errors"] = filling.tally.errors
    return found


def _like(table: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Gives a filled table its own index, names and types again."""
    found = found.drop(columns=[n for n in table.index.names if n not in table], errors="ignore")
    found = found.rename(columns={str(name): name for name in table}).set_index(table.index)
    for name in found.iloc[:, :-1].select_dtypes(object).columns.intersection(table.columns):
        found[name] = table[name].array
    return found
