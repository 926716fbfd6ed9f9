"""`densepack versions`."""

import json
from typing import Annotated

from typer import Option

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal


def versions(
    root: options.Root,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list, oldest first.")] = False,
    verbose: options.Verbose = False,
) -> None:
    """List the versions, with their data, settings and metrics, and say which is served."""
    with terminal(verbose) as user:
        user.log_to()
        from densepack.serving import history
        from densepack_pipelines.runners import roots

        entries = history.entries(root)
        roots.reconcile(root)
        if as_json:
            user.say(json.dumps([entry.model_dump(mode="json") for entry in entries], indent=1))
        else:
            user.say("\n".join(line for entry in entries for line in entry.lines()))
