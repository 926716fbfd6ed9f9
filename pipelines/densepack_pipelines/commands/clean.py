"""`densepack clean`."""

from densepack.core.errors import InputError
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import load_config


def clean(
    configs: options.Configs, sets: options.Sets = None, verbose: options.Verbose = False
) -> None:
    """Delete the intermediate artifacts of earlier runs. Versions and reports stay."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack.artifacts.summary import Summary
        from densepack_pipelines.runners import roots
        from densepack_pipelines.runners.store import Store

        if not (summary := Summary.find(config.root)):
            raise InputError(f"no run has finished in {config.root}, so there is nothing to clean")
        with roots.locked(config):
            freed = Store(config).delete_all_but([step.artifact for step in summary.steps.values()])
        user.say(f"Freed {freed / 1e6:,.1f} MB in {config.root}")
