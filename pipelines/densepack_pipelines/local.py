"""A run on this machine."""

import contextlib
from typing import Literal

from densepack import files, layout, progress, versions
from densepack.errors import Refused
from densepack.reading import split
from densepack.reporting import summary
from densepack.reporting.summary import Summary
from densepack_pipelines.config import Config
from densepack_pipelines.fingerprints import Fingerprints, digest


def run(config: Config, until: Literal["transform"] | None = None) -> Summary:
    """Runs the pipeline, and returns its summary, refused or not. The caller holds the lock."""
    split.plan(config)  # a file that cannot be read is refused before TFX takes its time to load
    prints = Fingerprints.of(config)
    settled = config.local_folder / ".settled"
    if not until and settled.exists() and settled.read_text() == _state(config, prints):
        return _repeat(config)

    progress.working("Loading TFX")
    from densepack_pipelines import beam_runner
    from densepack_pipelines.pipeline import build_pipeline

    settled.unlink(missing_ok=True)
    with contextlib.suppress(Refused):
        beam_runner.run(build_pipeline(config, until=until, fingerprints=prints))
    outcome = Summary.read(config.root)
    if outcome.verdict in ("pushed", "unchanged") and config.model.warm_start != "served":
        settled.write_text(_state(config, prints))
    return outcome


def _state(config: Config, prints: Fingerprints) -> str:
    """A hash of what a run reads and leaves. While it holds, a run would change nothing."""
    results = [
        files.join(config.root, n) for n in (summary.FILE_NAME, summary.REPORT, layout.FILE_NAME)
    ]
    if not all(map(files.exists, results)):
        return "incomplete"
    artifacts = [step.artifact for step in Summary.read(config.root).steps.values()]
    return digest(
        config.model_dump_json(exclude_unset=True),
        repr(prints),
        str(versions.latest(config.root)),
        str(all(map(files.exists, artifacts))),
    )


def _repeat(config: Config) -> Summary:
    outcome = Summary.read(config.root)
    outcome.verdict, outcome.pushed = "unchanged", False
    outcome.reason = "the data, settings and code are those of the served model"
    outcome.drift, outcome.baseline_metrics = [], {}  # those were against an earlier model
    for name, step in outcome.steps.items():
        step.seconds, step.cached = 0, True
        progress.finished(f"{name:<14}{'cached':>8}")
    outcome.write(config.root)
    return outcome
