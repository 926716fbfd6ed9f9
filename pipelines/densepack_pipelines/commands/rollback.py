"""`densepack rollback`."""

from typing import Annotated

from typer import Argument

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal

_VERSION = Argument(metavar="[VERSION]", help="By default, the one before the served one.")


def rollback(
    root: options.Root,
    version: Annotated[int | None, _VERSION] = None,
    verbose: options.Verbose = False,
) -> None:
    """Serve an earlier version again. Nothing is deleted, and later runs do not undo it."""
    with terminal(verbose) as user:
        user.log_to()
        from densepack.artifacts.versions import root_of
        from densepack.serving import history
        from densepack_pipelines.runners import roots

        restored, copy = history.roll_back(root_of(root), version)
        roots.reconcile(root_of(root))
        user.say(f"Version {restored} is served again, as version {copy.number}.")
