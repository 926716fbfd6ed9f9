"""Ingest: users' files to the Examples artifact, a piece at a time and column by column."""

import functools
import json
import pickle

import apache_beam as beam
from tfx.components.util import examples_utils
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils, standard_artifacts

from densepack import examples, files
from densepack.reading import split
from densepack.reading.split import Job, Part, Timeline
from densepack.reading.tally import SPLITS, Tally
from densepack.recipe import Recipe
from densepack.steps.base import Artifacts, BeamComponent, OnBeam, Parameters, spec

_PATHS = ("path", "train", "eval")


class ExampleGenExecutor(OnBeam):
    """Reads the pieces in parallel. Only their tallies come back to this process."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        sections = json.loads(parameters["settings"])
        sections["data"] |= {key: parameters[key] for key in _PATHS if parameters.get(key)}
        recipe = Recipe.model_validate(sections)
        jobs, (artifact,) = split.plan(recipe), outputs["examples"]
        report = files.join(artifact.uri, "tally.pickle")

        with self._make_beam_pipeline() as pipeline:
            pieces = pipeline | beam.Create(jobs)
            timeline = (
                pieces | beam.Map(Job.timeline) | "Times" >> beam.CombineGlobally(Timeline.merged)
            )
            _ = (
                pieces
                | beam.Map(_ingest, beam.pvalue.AsSingleton(timeline), artifact.uri)
                | "Tallies" >> beam.CombineGlobally(functools.partial(Tally.total, recipe))
                | "Report" >> beam.Map(lambda tally: files.write(report, pickle.dumps(tally)))
            )
        tally: Tally = pickle.loads(files.read(report))
        files.delete(report)
        tally.verify(recipe)

        census = tally.census(recipe, jobs[0].piece)
        files.write(files.join(artifact.uri, examples.CENSUS), census.model_dump_json())
        artifact.split_names = artifact_utils.encode_split_names(list(SPLITS))
        examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_PARQUET)


def _ingest(job: Job, timeline: Timeline, folder: str) -> Tally:
    def store(batch: int, part: Part) -> None:
        # A piece that is tried again writes the same files, so no row is counted twice.
        name = f"{job.number:05}-{batch:05}.parquet"
        examples.write(part, job.recipe.data, files.join(examples.folder(folder, part.split), name))

    return Tally.of_job(job, timeline, store)


class ExampleGen(BeamComponent):
    """Reads CSV, TSV, Parquet and TFRecord files into a train and an eval split."""

    SPEC_CLASS = spec(
        inputs={},
        outputs={"examples": standard_artifacts.Examples},
        parameters=("settings", "fingerprint", *_PATHS),
        optional=("fingerprint", *_PATHS),
    )
    EXECUTOR_SPEC = BeamExecutorSpec(ExampleGenExecutor)
