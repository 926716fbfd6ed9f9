"""`densepack monitor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from densepack.core import files
from densepack.core.parallel import in_a_loop
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import REFUSED, Terminal, terminal
from densepack_pipelines.runners import workplace

if TYPE_CHECKING:
    from densepack.artifacts.monitoring import Monitoring


def monitor(
    root: options.Root,
    data: options.DataPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print monitor.json.")] = False,
    first_time: options.Start = None,
    beam_args: options.BeamArgs = None,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    where: options.Where = None,
    verbose: options.Verbose = False,
) -> None:
    """Score the served model on new readings or labels, and exit with 3 if it has degraded."""
    with terminal(verbose) as user:
        form = options.file_format(
            header=header, delimiter=delimiter, decimal=decimal, encoding=encoding, where=where
        )
        user.log_to()
        from densepack.artifacts.monitoring import PAGE
        from densepack.artifacts.workspace import Workspace
        from densepack.reporting import monitor_page
        from densepack.serving.pushed import PushedModel
        from densepack.serving.sources import Query
        from densepack.watching import monitor as watching

        if beam_args:
            root, data = workplace.anywhere(root), workplace.anywhere(data)
        model, query = PushedModel(root), Query(data, form, first_time=first_time)
        page = files.join(model.version.root, PAGE)
        with workplace.beside(page, beam_args or []) as (scratch, sum_over):
            found = watching.monitor(model, query, Workspace(scratch, sum_over or in_a_loop))
        monitor_page.publish(found, model.task, model.version.root)
        tell(user, found, model.version.root, as_json)
        if found.degraded:
            raise typer.Exit(REFUSED)


def tell(user: Terminal, found: "Monitoring", root: str, as_json: bool = False) -> None:
    """Prints the outcome."""
    user.warn(found.warnings)
    user.warn(found.broken, "Broken")
    if as_json:
        user.say(found.model_dump_json(indent=1))
    else:
        user.say(found.headline, "bold red" if found.degraded else "bold")
        if found.metrics:
            user.say(f"Version {found.version} was scored on {found.rows:,} {found.scored}.")
            user.table(found.metric_table)
        user.say(f"Page: {root}/monitor.html")
