"""`densepack_pipelines.run` and `backtest`, for a notebook or a program."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from densepack.artifacts.summary import REPORT, Outcome, Summary
from densepack.core import files, imports, quiet
from densepack.reading.frames import FrameTable
from densepack_pipelines.config import Config, load_config
from densepack_pipelines.runners import apart, backtesting, given, local, roots


@dataclass(frozen=True)
class Result:
    """What a run did.

    Attributes:
        verdict: `pushed`, `unchanged`, `withheld`, `refused` or `stopped`.
        reason: Why, in words.
        pushed: Whether this run made a new version.
        metrics: The model's metrics on the eval rows. One that they leave undefined is None.
        warnings: What the command would have printed, with the findings of the data checks.
        root: The folder of the run, which `densepack.load` takes.
        report: The path of `report.html`.
        served: The folder of the version that is served now, if there is one.
    """

    verdict: Outcome
    reason: str
    pushed: bool
    metrics: dict[str, float | None]
    warnings: list[str]
    root: str
    report: str
    served: str | None


def run(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    data: "pd.DataFrame | str | os.PathLike[str] | None" = None,
    *,
    push: bool = True,
    force: bool = False,
) -> Result:
    """Does what `densepack run` does, and prints nothing. A refusal is a result, not an error.

    The pipeline runs in a process of its own, so the caller's is left as it was.

    Args:
        config: The path of a config, a mapping of its sections, or a loaded one.
        data: A DataFrame or a path, in place of the config's own data. A DataFrame is saved as
            `frame.parquet` under the root.
        push: If it is false, the model is judged but not pushed.
        force: If it is true, the model is pushed whatever its gate says.
    Raises:
        InputError: If the settings or the data cannot be used as they are.
    """
    beside = _beside(given.source_of(config))
    config, table = given.config_and_frame(config, data)
    summary = apart.call(_run, config.model_dump(mode="json"), table, beside, push, force)
    return Result(
        verdict=summary.verdict,
        reason=summary.reason,
        pushed=summary.pushed,
        metrics=summary.metrics,
        warnings=summary.warnings + summary.drift,
        root=config.root,
        report=files.join(config.root, REPORT),
        served=summary.served,
    )


def backtest(
    config: Config | Mapping[str, Any] | str | os.PathLike[str], folds: int = 4
) -> "pd.DataFrame":
    """Does what `densepack backtest` does. Each row has a fold's period and its metrics.

    Raises:
        InputError: If the settings or the data cannot be used as they are.
    """
    source = given.source_of(config)
    sections = load_config(source).model_dump(mode="json")
    return pd.DataFrame(apart.call(_backtest, sections, _beside(source), folds))


def _beside(source: Mapping[str, Any] | str | os.PathLike[str]) -> list[Path]:
    """Returns the folder in which a config's own code is looked for."""
    return [] if isinstance(source, Mapping) else [Path(source).absolute().parent]


def _backtest(sections: dict[str, Any], beside: list[Path], folds: int) -> list[dict[str, Any]]:
    with imports.from_folders(beside):
        return list(backtesting.run(Config.model_validate(sections), folds))


def _run(
    sections: dict[str, Any], table: FrameTable | None, beside: list[Path], push: bool, force: bool
) -> Summary:
    config = Config.model_validate(sections)
    with roots.locked(config), imports.from_folders(beside), quiet.output_to(config.log):
        if table:
            table.write(path := files.join(config.root, roots.FRAME))
            config = config.changed(data=config.data.changed(path=path))
        return local.run(config, push=push, force=force)
