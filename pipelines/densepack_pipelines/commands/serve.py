"""`densepack serve`."""

from typing import Annotated

from typer import Option

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal


def serve(
    model: options.Model,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="With 0, any free port.")] = 8501,
    name: Annotated[str | None, Option(help="By default, the config's name.")] = None,
    verbose: options.Verbose = False,
) -> None:
    """Answer TensorFlow Serving's REST requests, and follow each push and rollback."""
    with terminal(verbose) as user, user.showing_progress(with_bar=False):
        user.log_to()
        from densepack.serving.server import Server

        Server(model, name).run(host, port)
