"""`densepack fill`."""

from typing import Annotated

from typer import Option

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import load_config_to_fill
from densepack_pipelines.runners import workplace

_OUT = Option(metavar="FILE", help="A CSV or .parquet file.")
_BROKEN = Option(
    "--broken", help="Also replace the stretches in which a series is stuck or shifted."
)


def fill(
    configs: options.Configs,
    out: Annotated[str, _OUT],
    broken: Annotated[bool, _BROKEN] = False,
    sets: options.Sets = None,
    beam_args: options.BeamArgs = None,
    verbose: options.Verbose = False,
) -> None:
    """Write a config's data with its gaps filled. It needs no trained model."""
    with terminal(verbose) as user:
        config = load_config_to_fill(*configs, overrides=sets or ())
        user.log_to()
        from densepack.filling.job import Filling
        from densepack.serving import destination, output

        destination.check_filled(out, config.data, config.root)
        with workplace.beside(out, beam_args or []) as (scratch, sum_over):
            filling = Filling(config, scratch, sum_over, broken=broken)
            output.write(filling.columns(), out)
        user.note(filling.notes)
        user.warn(filling.warnings)
        user.say(f"Filled {filling.tally.filled:,} gaps, and wrote {out}")
        if filling.tally.errors:
            user.say(
                "These are the errors on readings that were hidden, in gaps like the real ones."
            )
            user.table(filling.tally.table)
