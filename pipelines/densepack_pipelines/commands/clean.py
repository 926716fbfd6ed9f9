"""`densepack clean`."""

from typing import Annotated

from typer import Option

from densepack.core.errors import InputError
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import load_config

_KEEP = Option(min=1, metavar="N", help="Also remove all but the newest N versions.")


def clean(
    configs: options.Configs,
    keep: Annotated[int | None, _KEEP] = None,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Delete the intermediate artifacts of earlier runs. Without --keep, all versions stay."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack.artifacts import versions
        from densepack.artifacts.store import Manifest, Store
        from densepack.artifacts.summary import Summary
        from densepack.artifacts.versions import VersionRecord
        from densepack.serving import history
        from densepack_pipelines.runners import roots
        from densepack_pipelines.runners.metadata import Metadata

        if not Summary.find(config.root) and not versions.served(config.root):
            raise InputError(f"no run has finished in {config.root}, so there is nothing to clean")
        with roots.locked(config):
            whole = [
                version for version in versions.listed(config.root)[-1:] if version.is_intact()
            ]
            runs = Summary.find(config.root), *(VersionRecord.find(v.folder) for v in whole)
            kept = [step.artifact for run in runs if run for step in run.steps.values()]
            freed = Metadata(config).delete_all_but(kept)
            manifests = filter(None, map(Manifest.find, filter(None, kept)))
            freed += Store.under(config.root).delete_all_but({k for m in manifests for k in m.keys})
            if keep:
                removed, size = history.remove_all_but(config.root, keep)
                freed += size
                user.say(f"Removed {len(removed):,} old versions")
        user.say(f"Freed {freed / 1e6:,.1f} MB in {config.root}")
