"""`densepack serve`. Its defaults follow what Vertex AI sets in a custom container."""

import os
from typing import Annotated

from typer import Argument, Option

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal

_MODEL = Argument(
    metavar="MODEL", envvar="AIP_STORAGE_URI", help="A run's root, or one version's folder."
)
_HOST = Option(help="The address to listen on. By default 127.0.0.1, and on Vertex AI 0.0.0.0.")
_PORT = Option(min=0, max=65535, envvar="AIP_HTTP_PORT", help="With 0, any free port.")


def serve(
    model: Annotated[str, _MODEL],
    host: Annotated[str | None, _HOST] = None,
    port: Annotated[int, _PORT] = 8501,
    name: Annotated[str | None, Option(help="By default, the config's name.")] = None,
    log: Annotated[bool, Option(help="Write a line for each request to standard error.")] = True,
    verbose: options.Verbose = False,
) -> None:
    """Answer requests for predictions and forecasts, and follow each push and rollback."""
    with terminal(verbose) as user, user.showing_progress(with_bar=False):
        user.log_to()
        from densepack.serving.server import Server

        if host is None:
            host = "0.0.0.0" if "AIP_HTTP_PORT" in os.environ else "127.0.0.1"
        Server(model, name, user.stderr.fileno() if log else None).run(host, port)
