"""A run on this machine."""

import contextlib
import functools
import gc
from typing import Literal

from densepack._upstream import frames
from densepack.artifacts import scores, versions
from densepack.artifacts.layout import Layout
from densepack.artifacts.monitoring import Monitoring
from densepack.artifacts.summary import REPORT, Summary
from densepack.core import files, fingerprints, progress
from densepack.core.errors import InputError, Refused
from densepack.core.parallel import in_a_loop
from densepack.ingest import opening
from densepack.ingest.tables import TableIngest
from densepack.modeling import recipe
from densepack.reading import source
from densepack_pipelines.config import Config, Predicting

_RESULTS = (REPORT, Layout.file_name, scores.PREDICTIONS)


@frames.roomy
def run(
    config: Config,
    until: Literal["transform"] | None = None,
    push: bool = True,
    force: bool = False,
) -> Summary:
    """Runs the pipeline, and returns its summary, refused or not. The caller holds the lock."""
    inputs, settled = _inputs(config), config.local_folder / ".settled"
    with contextlib.suppress(InputError, FileNotFoundError):
        if not until and settled.read_text() == inputs + _results(config):
            return _repeat(config)
    found = [file for path in config.data.paths.values() for file in source.find(path)]
    if not config.data.series and len(found) <= 2 and not files.is_url(found[0].path):
        TableIngest(config, (), in_a_loop)  # A wrong file is refused before TFX is loaded.

    progress.working("Loading TFX")
    gc.set_threshold(200_000)  # Importing and tracing make millions of objects that all stay alive.
    from densepack_pipelines.pipeline import build_pipeline
    from densepack_pipelines.runners import beam
    from densepack_pipelines.runners.metadata import Metadata

    settled.unlink(missing_ok=True)
    with contextlib.suppress(Refused):
        build = functools.partial(build_pipeline, config, until=until, push=push, force=force)
        beam.run(build, Metadata(config))
    outcome = Summary.read(config.root)
    # A warm start from the served model would go on learning, so it is never the same again.
    final = outcome.verdict in ("pushed", "unchanged") and config.model.warm_start != "served"
    if final and inputs == _inputs(config):
        settled.write_text(inputs + _results(config))
    return outcome


@frames.roomy
def predict(config: Config, predicting: Predicting) -> Monitoring:
    """Runs the second pipeline, and returns what it found. The caller holds the lock."""
    versions.resolve(config.root)  # A root with no model is refused before TFX is loaded.
    from densepack_pipelines.pipeline import build_predict_pipeline
    from densepack_pipelines.runners import beam
    from densepack_pipelines.runners.metadata import Metadata

    with contextlib.suppress(Refused):
        beam.run(
            functools.partial(build_predict_pipeline, config, predicting.data, predicting.out),
            Metadata(config),
        )
    return Monitoring.read(config.root)


def _inputs(config: Config) -> str:
    """Returns a hash of all that a run reads."""
    code = fingerprints.product(), recipe.own_code(config)
    data = opening.fingerprint(opening.listing(config.data))
    return fingerprints.digest(config.model_dump_json(), data, *code)


def _results(config: Config) -> str:
    """Returns a hash of what a run leaves, or raises if the served version is damaged."""
    served = versions.verified(versions.resolve(config.root))
    return served.folder + files.digest(files.join(config.root, name) for name in _RESULTS)


def _repeat(config: Config) -> Summary:
    outcome = Summary.read(config.root)
    outcome.verdict, outcome.pushed = "unchanged", False
    outcome.reason = "the data, settings and code are those of the served model"
    outcome.drift, outcome.baseline_metrics = [], {}  # Those were against an earlier model.
    for name, step in outcome.steps.items():
        step.seconds, step.cached = 0, True
        progress.step(name, None)
    outcome.write(config.root)
    return outcome
