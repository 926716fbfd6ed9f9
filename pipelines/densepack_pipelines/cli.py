"""The `densepack` command. Each subcommand imports what it needs, so that help comes at once."""

import atexit
import gc
import importlib.metadata
from typing import Annotated

import typer

from densepack_pipelines.commands import kubeflow
from densepack_pipelines.commands.backtest import backtest
from densepack_pipelines.commands.check import check
from densepack_pipelines.commands.clean import clean
from densepack_pipelines.commands.demo import demo
from densepack_pipelines.commands.detect import detect
from densepack_pipelines.commands.fill import fill
from densepack_pipelines.commands.init import init
from densepack_pipelines.commands.monitor import monitor
from densepack_pipelines.commands.plot import plot
from densepack_pipelines.commands.predict import predict
from densepack_pipelines.commands.rollback import rollback
from densepack_pipelines.commands.run import run
from densepack_pipelines.commands.serve import serve
from densepack_pipelines.commands.versions import versions

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_UNTIL_THE_PUSH = demo, init, check, fill, run, backtest
for command in (*_UNTIL_THE_PUSH, predict, plot, monitor, detect, serve, versions, rollback, clean):
    app.command()(command)
app.add_typer(kubeflow.app, name="kubeflow")


def _print_versions(asked: bool) -> None:
    if asked:
        for package in "densepack", "TFX", "TensorFlow":
            print(package, importlib.metadata.version(package))
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_print_versions, help="Print densepack's, TFX's and TensorFlow's."
)


@app.callback()
def main(version: Annotated[bool, _VERSION] = False) -> None:
    """Take a wide table, or readings in time, to a served model with TFX."""
    gc.set_threshold(20_000)  # Each series has a few small objects, and they all stay alive.
    atexit.register(gc.freeze)  # Else Python's exit spends up to a second looking for cycles.
