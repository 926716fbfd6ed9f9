"""Compares each split's statistics with those of the served model's data."""

import math

from pydantic import BaseModel
from tensorflow_metadata.proto.v0 import statistics_pb2
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import standard_artifacts
from tfx.types.experimental import simple_artifacts

from densepack import examples, files, versions
from densepack.columns import describe
from densepack.judging import drift
from densepack.layout import Layout
from densepack.reading.tally import SPLITS, Census
from densepack.recipe import Recipe
from densepack.steps.base import Artifacts, Component, Parameters, Timed, spec, uri
from densepack.steps.baseline import model_in

_FILE_NAME = "findings.json"
_MOST_FINDINGS = 20


class Findings(BaseModel):
    """What has changed. Both lists are empty if there is nothing to compare with."""

    lines: list[str] = []
    shift: list[float | None] = []  # see `drift.shift`

    @classmethod
    def read(cls, inputs: Artifacts) -> "Findings":
        """Reads a step's `findings` input."""
        return cls.model_validate_json(files.read(files.join(uri(inputs, "findings"), _FILE_NAME)))


def statistics_file(inputs: Artifacts, split: str) -> str:
    """Returns the file of a split in a step's `statistics` input."""
    return files.join(examples.folder(uri(inputs, "statistics"), split), "FeatureStats.pb")


class DataChecksExecutor(Timed):
    """Writes the findings."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        served = model_in(inputs, "baseline")
        findings = Findings()
        if served and versions.origin(served):
            findings = _compare(Recipe.model_validate_json(parameters["settings"]), served, inputs)
        files.write(files.join(uri(outputs, "findings"), _FILE_NAME), findings.model_dump_json())


def _compare(recipe: Recipe, served: str, inputs: Artifacts) -> Findings:
    layout, data = Layout.read(served), recipe.data
    known = set(layout.pack.names)
    same_label = (layout.trained_label.task, layout.trained_label.names) == (
        recipe.model.task,
        data.labels,
    )
    by_class = recipe.model.task == "classification"
    names = tuple(name for name in data.names if name in known)
    if not names:
        return Findings()
    names += data.labels if same_label and not by_class else ()
    old_census = Census.model_validate_json(files.read(files.join(served, versions.CENSUS)))
    new_census = examples.census(uri(inputs, "examples"))

    findings, told = Findings(), set[str]()
    # Like is compared with like: in a split by time, a fresh outage is in the eval rows alone.
    for split in SPLITS:
        old = _profile(files.join(served, versions.STATISTICS.format(split=split)), names)
        new = _profile(statistics_file(inputs, split), names)
        lines = []
        for finding, columns in drift.compare(old, new, names).items():
            if untold := [name for name in columns if name not in told]:
                lines.append(f"{describe(untold)}: {finding}")
                told.update(untold)
        if by_class and same_label and data.labels[0] not in told:
            changed = drift.compare_classes(old_census.classes[split], new_census.classes[split])
            lines += changed
            told.update(data.labels if changed else ())
        findings.lines += lines if split == "train" else [f"{line} (eval rows)" for line in lines]
        if split == "train":
            shift = dict(zip(names, drift.shift(old.moments, new.moments).tolist(), strict=True))
            findings.shift = [
                None if math.isnan(s := shift.get(n, math.nan)) else s for n in data.names
            ]
    del findings.lines[_MOST_FINDINGS:]
    return findings


def _profile(path: str, names: tuple[str, ...]) -> drift.Profile:
    (statistics,) = statistics_pb2.DatasetFeatureStatisticsList.FromString(
        files.read(path)
    ).datasets
    return drift.Profile.of(statistics, names)


class DataChecks(Component):
    """Finds drift, dead and stuck columns, and changes in the gaps and in the label."""

    SPEC_CLASS = spec(
        inputs={
            "baseline": standard_artifacts.Model,
            "examples": standard_artifacts.Examples,
            "statistics": standard_artifacts.ExampleStatistics,
        },
        outputs={"findings": simple_artifacts.File},
        parameters=("settings",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(DataChecksExecutor)
