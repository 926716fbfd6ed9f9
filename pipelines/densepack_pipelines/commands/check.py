"""`densepack check`."""

import tempfile

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import load_config


def check(
    configs: options.Configs, sets: options.Sets = None, verbose: options.Verbose = False
) -> None:
    """Validate a config and read all its data, without loading TensorFlow."""
    with terminal(verbose) as user, tempfile.TemporaryDirectory() as scratch:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack.artifacts.workspace import Workspace
        from densepack.ingest import description, opening

        ingest = opening.open_data(config, Workspace(scratch))
        profile = ingest.run(None)
        record = ingest.record(profile)
        user.say("\n".join(description.lines(ingest, profile)))
        user.note(record.notes)
        user.warn(record.warnings)
        ingest.verify(profile)
        if config.model.pretrained:
            from densepack.modeling.pretrained import fetching

            with fetching.fetched(config.model.pretrained) as checkpoint:
                user.say(f"Pretrained: {config.model.pretrained}, at {checkpoint.revision[:12]}")
