"""`densepack backtest`."""

import json
import statistics
from contextlib import nullcontext
from typing import Annotated

from typer import Option

from densepack.core import imports
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import load_config

_PLACE = ("fold", "start", "end", "windows")


def backtest(
    configs: options.Configs,
    folds: Annotated[int, Option(help="Into how many parts the eval period is divided.")] = 4,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Train a forecast at several cut-offs, and score each on the period after it."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack.artifacts.summary import figure
        from densepack_pipelines.runners import backtesting

        with (
            imports.from_folders(path.absolute().parent for path in configs),
            nullcontext() if as_json else user.showing_progress(),
        ):
            found = list(backtesting.run(config, folds))
        names = [name for name in found[0] if name not in _PLACE]
        values = {name: [f[name] for f in found if f[name] is not None] for name in names}
        mean = {name: statistics.fmean(v) if v else None for name, v in values.items()}
        spread = {name: statistics.stdev(v) if v[1:] else None for name, v in values.items()}
        if as_json:
            user.say(json.dumps({"folds": found, "mean": mean, "std": spread}, indent=1))
            return
        rows = {f"from {f['start']}": f for f in found} | {
            "mean": mean,
            "standard deviation": spread,
        }
        user.table(
            [["fold", *names], *([t, *(figure(r[n]) for n in names)] for t, r in rows.items())]
        )
