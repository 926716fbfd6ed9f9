"""From users' files to the Examples artifact."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence

from tfx.components.util import examples_utils
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.proto import example_gen_pb2
from tfx.types import BaseChannel, artifact_utils, standard_artifacts

from densepack._upstream.executors import BeamExecutor
from densepack.artifacts import blocks, examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import SPLITS
from densepack.artifacts.store import Manifest, Store
from densepack.artifacts.workspace import Workspace
from densepack.core import files, fingerprints
from densepack.core.errors import InputError
from densepack.framings.served import Served
from densepack.ingest import opening
from densepack.ingest.base import Ingest
from densepack.ingest.profile import DataProfile
from densepack.job.requested import Settings
from densepack.job.resolved import Job
from densepack.reading.dataset import DataChanged
from densepack.settings.data import PATH_KEYS
from densepack.steps import on_beam
from densepack.steps.base import (
    AnySettings,
    Artifacts,
    Executor,
    Location,
    Parameters,
    Text,
    as_text,
    filled,
    model_in,
    spec,
)


class ExampleGenExecutor(Executor, BeamExecutor):
    """Reads the data in parallel, and makes sure that it is the data that the cache's key names."""

    runs_on_dask = True

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        given, (artifact,) = json.loads(parameters["settings"]), outputs["examples"]
        given["data"] |= {key: parameters[key] for key in PATH_KEYS if parameters.get(key)}
        settings = Settings.of(given)
        before = opening.listing(settings.data)
        fingerprint = opening.fingerprint(before)
        scratch = files.join(artifact.uri, "scratch")
        workspace = Workspace(
            scratch=scratch,
            sum_over=functools.partial(on_beam.sum_over, self.beam_pipeline, scratch),
            store=Store.under(parameters["root"]) if parameters.get("root") else None,
        )

        def ingested(served: Served | None) -> tuple[Ingest, DataProfile]:
            ingest = opening.open_data(settings, workspace, given["keep"], served)
            write = _writer(ingest.job, served, given["whole_rows"], given["as_blocks"])
            profile = ingest.run(functools.partial(_store, artifact.uri, write))
            if served and profile.problems:
                raise InputError(profile.problems[0])
            return ingest, profile

        baseline, served_fault = model_in(inputs, "baseline"), None
        try:
            ingest, profile = ingested(Served.read(baseline) if baseline else None)
        except InputError as fault:
            if not baseline:
                raise
            # If the data can be read without the served model's columns, the fault is in those.
            served_fault = str(fault)
            files.delete_tree(artifact.uri)
            ingest, profile = ingested(None)
        files.delete_tree(scratch)
        for draft in files.under(artifact.uri, "*/.*"):  # A worker that was killed leaves one.
            files.delete(draft)
        expected = parameters.get("fingerprint") or fingerprint
        expected = fingerprint if expected.startswith(opening.CHANGING) else expected
        after = opening.listing(settings.data)
        if opening.revisions(after) != opening.revisions(before) or expected != fingerprint:
            raise DataChanged
        ingest.verify(profile)

        record = ingest.record(profile)
        record.fingerprint = fingerprint
        record.served_fault = served_fault
        record.write(artifact.uri)
        if ingest.store_keys:
            Manifest(keys=ingest.store_keys).write(artifact.uri)
        artifact.split_names = artifact_utils.encode_split_names(list(SPLITS))
        examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_PARQUET)


_Writer = Callable[[Rows, str], None]  # Takes the path of a file.


def _writer(job: Job, served: Served | None, whole_rows: bool, as_blocks: bool) -> _Writer:
    names = job.spec.names
    if not (as_blocks and job.window and job.window.horizon):
        return functools.partial(examples.write, names=names, whole=whole_rows or as_blocks)
    sliding = blocks.shapes(job.window, names, served.window if served else None)
    return functools.partial(blocks.write, names=names, sliding=sliding)


def _store(artifact: str, write: _Writer, split: str, name: str, rows: Rows) -> None:
    write(rows, files.join(examples.folder(artifact, split), f"{name}.parquet"))


class ExampleGen(BaseBeamComponent):
    """Reads tables or series into the train and eval splits of `outputs["examples"]`, as Parquet.

    Making one reads the data for its fingerprint, so that TFX's cache notices a change in it.

    Args:
        settings: A config, or a mapping of its sections.
        keep: More columns to pass on. They are float32 if their first cells are numbers, and
            else text.
        whole_rows: Whether a row's readings are one feature, which is much faster and which
            `densepack.pack` takes too. By default each is a feature of its own.
        as_blocks: Like `whole_rows`, but a forecast's windows share their readings too, which takes
            far less room. Only densepack's own components read such examples.
        paths: Run-time parameters, in place of `data.path` or of `data.train` and `data.eval`.
            No fingerprint is taken then, so the pipeline's cache must be off.
        baseline: The output of `Baseline`, if the served model takes other columns or a longer
            history. The cache cannot then keep this step's output.
        root: A folder under which series are stored as they were read, so that a later run reads
            only the files that are new.
    """

    SPEC_CLASS = spec(
        inputs={"baseline": standard_artifacts.Model},
        outputs={"examples": standard_artifacts.Examples},
        parameters=("settings", "code", "fingerprint", "root", *PATH_KEYS),
        optional=("baseline", "fingerprint", "root", *PATH_KEYS),
    )
    EXECUTOR_SPEC = BeamExecutorSpec(ExampleGenExecutor)

    def __init__(
        self,
        settings: AnySettings,
        *,
        keep: Sequence[str] = (),
        whole_rows: bool = False,
        as_blocks: bool = False,
        paths: Mapping[str, Text] | None = None,
        baseline: BaseChannel | None = None,
        root: Location | None = None,
    ) -> None:
        settings = Settings.of(settings)
        data = settings.data
        if not paths and set(data.paths) not in ({"path"}, {"train", "eval"}):
            raise InputError("data needs either path, or both train and eval")
        # A slice by a column that is read anyway must not make the data be read again.
        read = {*data.ids, *data.side_features, *data.labels}
        slices = [name for name, column in settings.slice_columns.items() if column not in read]
        given = settings.custom_config("data") | {
            "evaluation": {"slices": slices},
            "keep": [keep] if isinstance(keep, str) else list(keep),
            "whole_rows": whole_rows,
            "as_blocks": as_blocks,
        }
        fingerprint = None if paths else opening.fingerprint(opening.listing(data))
        arguments = {
            "code": fingerprints.product(),
            "fingerprint": fingerprint,
            "baseline": baseline,
            "root": as_text(root) if root and data.series else None,
        }
        super().__init__(
            filled(self, settings=json.dumps(given), **arguments, **(paths or data.paths))
        )
