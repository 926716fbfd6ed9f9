"""A whole config: densepack's settings, and where and on what they run."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from densepack.core import files
from densepack.core.errors import InputError
from densepack.job.requested import Settings
from densepack.settings.data import Data, Split
from densepack.settings.section import AnyCase, OneOrMany, Section, explained
from densepack_pipelines import layers

StepName = Literal[
    "default",
    "Baseline",
    "ExampleGen",
    "StatisticsGen",
    "SchemaGen",
    "DataChecks",
    "Transform",
    "DataReport",
    "DataGate",
    "Tuner",
    "Trainer",
    "Evaluator",
    "Refit",
    "Pusher",
    "Report",
    "Verdict",
    "Predict",
    "Monitor",
    "Retrain",
]


class Beam(Section):
    """The `beam` section: where the steps that read every row do their work."""

    workers: PositiveInt = 1
    args: Annotated[tuple[str, ...], OneOrMany] = ()

    @property
    def arguments(self) -> list[str]:
        """Beam's flags for these settings."""
        processes = [
            f"--direct_num_workers={self.workers}",
            "--direct_running_mode=multi_processing",
        ]
        return [*(processes if self.workers > 1 else ()), *self.args]


class Resources(Section):
    """What one step's container may use."""

    cpu: PositiveFloat | None = None
    memory_gb: PositiveFloat | None = None
    accelerator: str | None = None
    accelerator_count: PositiveInt = 1


class Kubeflow(Section):
    """The `kubeflow` section."""

    target: Annotated[Literal["vertex", "kfp"] | None, AnyCase] = None
    image: str | None = None
    project: str | None = None
    region: str | None = None
    host: str | None = None
    namespace: str | None = None
    token_file: str | None = None
    ca_file: str | None = None
    service_account: str | None = None
    resources: dict[StepName, Resources] = Field(default_factory=dict)


class Predicting(NamedTuple):
    """What the second pipeline predicts for, and the file that it writes."""

    data: str
    out: str
    retrain: bool = False  # Whether it trains again when the model has degraded.


class Config(Settings):
    """A whole config. `load_config` makes one; docs/config.md lists its keys."""

    name: str = Field(default="densepack", pattern=r"^\w[\w .-]{0,62}$")
    root: str
    metadata: str | None = None
    beam: Beam = Field(default_factory=Beam)
    kubeflow: Kubeflow = Field(default_factory=Kubeflow)

    @property
    def predict_name(self) -> str:
        """The name of the second pipeline. TFX takes at most 63 characters."""
        return f"{self.name[:55]}-predict"

    @property
    def local_folder(self) -> Path:
        """Where a local run keeps its SQLite file, its lock and its log."""
        folder = self.metadata or self.root
        if self.root.startswith(("s3://", "minio://", "bq://")):
            raise InputError(f"the root {self.root} is not supported; use a local folder or gs://")
        if "://" in folder:
            raise InputError(f"a local run on {self.root} needs metadata: to name a local folder")
        return Path(folder)

    @property
    def database(self) -> str:
        """The path of ML Metadata's SQLite file."""
        return str(self.local_folder / "metadata.sqlite")

    @property
    def log(self) -> Path:
        """The file that takes the libraries' output."""
        return self.local_folder / "densepack.log"

    @property
    def pipeline_root(self) -> str:
        """The folder of TFX's artifacts."""
        return files.join(self.root, "pipeline")

    @model_validator(mode="after")
    def _check_paths(self) -> "Config":
        if set(self.data.paths) not in ({"path"}, {"train", "eval"}):
            raise InputError("data needs either path, or both train and eval")
        default = (
            Split(by="date" if self.data.series else "hash"),
            Data.model_fields["eval_fraction"].default,
        )
        if self.data.train and (self.data.split, self.data.eval_fraction) != default:
            raise InputError("data.split and data.eval_fraction go with data.path only")
        if set(self.root) & set("*?[]"):
            raise InputError(f"root {self.root!r} holds one of * ? [ ], which TFX takes for a glob")
        return self


def load_config(
    *sources: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = ()
) -> Config:
    """Reads and validates a config.

    Args:
        sources: YAML files or mappings. Later ones win, key by key, and `null` unsets a key.
            A relative path starts at its file's folder, or for a mapping at the working folder.
        overrides: `section.key=value` settings, which win over all the sources.

    Raises:
        InputError: With each fault and its remedy.
    """
    return _loaded(sources, overrides, lambda _: {})


def load_config_to_fill(
    *sources: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = ()
) -> Config:
    """Like `load_config`, but the label and the window may be left out."""
    return _loaded(sources, overrides, _without_a_model)


def _without_a_model(data: Mapping[str, Any]) -> layers.Layer:
    if data.get("series") and not data.get("window"):
        return {"window": {"history": 1, "horizon": 1}}
    is_a_forecast = isinstance(data.get("window"), Mapping)
    return {} if is_a_forecast or data.get("label") else {"label": "no label"}


def _loaded(
    sources: Sequence[str | os.PathLike[str] | Mapping[str, Any]],
    overrides: Iterable[str],
    more_data: Callable[[Mapping[str, Any]], layers.Layer],
) -> Config:
    merged: layers.Layer = {}
    for source in sources:
        layer = (
            layers.of_mapping(source)
            if isinstance(source, Mapping)
            else layers.of_file(Path(source))
        )
        merged = layers.merge(merged, layer)
    for setting in overrides:
        merged = layers.merge(merged, layers.of_setting(setting))
    if isinstance(data := merged.get("data"), dict):
        merged["data"] = data | more_data(data)
    named = [str(source) for source in sources if not isinstance(source, Mapping)]
    home = Path(named[0]).absolute().parent if named else Path.cwd()
    merged.setdefault(
        "root", os.path.normpath(home / "runs" / str(merged.get("name", "densepack")))
    )
    with explained(f"{' + '.join(named)}: " if named else ""):
        return Config.model_validate(merged)
