"""`densepack demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from densepack.settings.format import Format
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.commands.predict import write_predictions
from densepack_pipelines.commands.run import run_and_tell
from densepack_pipelines.config import load_config


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo"),
    verbose: options.Verbose = False,
) -> None:
    """Write synthetic traffic and two configs. Classify its days, and forecast its sensors."""
    with terminal(verbose) as user:
        from densepack.serving.sources import Query
        from densepack_pipelines import demo_data

        jobs = [
            ("traffic days", *demo_data.write(folder), "predictions.csv"),
            ("sensor readings", *demo_data.write_series(folder), "forecasts.csv"),
        ]
        for title, config_file, new_data, out in jobs:
            user.say(f"Wrote synthetic {title} and their config, {config_file}")
            config = load_config(config_file)
            run_and_tell(user, config)
            write_predictions(user, config.root, Query(str(new_data), Format()), str(folder / out))
            user.say()
