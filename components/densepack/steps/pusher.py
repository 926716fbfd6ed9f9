"""Pushes a blessed model, so that its version appears whole or not at all."""

import os
import posixpath
import time

from tfx.components.pusher import executor as pusher
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.dsl.io import fileio
from tfx.types import standard_artifacts
from tfx.utils import io_utils

from densepack import examples, files, versions
from densepack.modeling.predictor import Predictor
from densepack.reading.tally import SPLITS
from densepack.steps.base import Artifacts, Component, Parameters, Timed, spec, uri
from densepack.steps.data_checks import statistics_file

_TFLITE_ROWS = 64
_READING = {"id", "gap_words", "file_format", "positions"}


class PusherExecutor(Timed, pusher.Executor):
    """Adds to the export what later runs compare their data with, and makes it a version."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        (pushed,), root = outputs["pushed_model"], parameters["root"]
        model, served = self.GetModelPath(inputs), versions.latest(root)
        # `predict` reads files as the served version's census says, so that is part of a version.
        census = examples.census(uri(inputs, "examples"))
        origin = versions.digest(model) + census.model_dump_json(include=_READING)
        if not self.CheckBlessing(inputs) or (served and versions.origin(served) == origin):
            self._MarkNotPushed(pushed)
            return
        if files.exists(files.join(model, versions.TFLITE)):
            predictor = Predictor(model)
            rows = examples.sample(uri(inputs, "examples"), "eval", _TFLITE_ROWS)
            predictor.verify_tflite(examples.matrix(rows, predictor.layout.pack.names))

        io_utils.copy_dir(model, pushed.uri)
        extras = {versions.CENSUS: files.join(uri(inputs, "examples"), examples.CENSUS)} | {
            versions.STATISTICS.format(split=split): statistics_file(inputs, split)
            for split in SPLITS
        }
        for name, source in extras.items():
            io_utils.copy_file(source, files.join(pushed.uri, name))
        files.write(files.join(pushed.uri, versions.ORIGIN), origin)

        version = max(int(time.time()), int(posixpath.basename(served or "0")) + 1)
        destination = files.join(root, "serving", str(version))
        _publish(pushed.uri, destination, staging=files.join(root, ".staging"))
        self._MarkPushed(pushed, destination, str(version))


def _publish(source: str, destination: str, staging: str) -> None:
    """A local folder is renamed into place. A bucket's cannot be, so the graph comes last."""
    local = "://" not in destination
    target = staging if local else destination
    _copy_all_but_graph(source, target)
    io_utils.copy_file(files.join(source, versions.GRAPH), files.join(target, versions.GRAPH))
    if local:
        fileio.makedirs(posixpath.dirname(destination))
        os.rename(staging, destination)


def _copy_all_but_graph(source: str, target: str) -> None:
    io_utils.copy_dir(source, target, deny_regex_patterns=[versions.GRAPH])


class Pusher(Component):
    """Pushes to `<root>/serving/<version>`, unless the model is refused or is served already."""

    SPEC_CLASS = spec(
        inputs={
            "model": standard_artifacts.Model,
            "model_blessing": standard_artifacts.ModelBlessing,
            "examples": standard_artifacts.Examples,
            "statistics": standard_artifacts.ExampleStatistics,
        },
        outputs={"pushed_model": standard_artifacts.PushedModel},
        parameters=("root",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(PusherExecutor)
