"""The config: YAML files, each laid over the one before, and then `--set` values."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from densepack.errors import InputError
from densepack.recipe import Recipe
from densepack.spec import OneOrMany, Settings

StepName = Literal[
    "default",
    "Baseline",
    "ExampleGen",
    "StatisticsGen",
    "SchemaGen",
    "DataChecks",
    "Transform",
    "DataGate",
    "Trainer",
    "Evaluator",
    "Pusher",
    "Report",
    "Verdict",
]
_S = TypeVar("_S", bound=Settings)
_PATH_KEYS = ("root", "metadata", "data.path", "data.train", "data.eval", "model.warm_start")
_NOT_PATHS = ("served", "true", "false")  # of model.warm_start
_UNSET = ("", "~", "null")


class Beam(Settings):
    """The `beam` section: where the steps that read every row do their work."""

    workers: PositiveInt = 1
    args: Annotated[tuple[str, ...], OneOrMany] = ()


class Resources(Settings):
    """What one step's container may use."""

    cpu: PositiveFloat | None = None
    memory_gb: PositiveFloat | None = None
    accelerator: str | None = None
    accelerator_count: PositiveInt = 1


class Kubeflow(Settings):
    """The `kubeflow` section."""

    target: Literal["vertex", "kfp"] | None = None
    image: str | None = None
    project: str | None = None
    region: str | None = None
    host: str | None = None
    namespace: str | None = None
    service_account: str | None = None
    resources: dict[StepName, Resources] = Field(default_factory=dict)


class Config(Recipe):
    """A whole config. `load_config` makes one; docs/config.md lists its keys."""

    name: str = Field(default="densepack", pattern=r"^\w[\w .-]{0,62}$")
    root: str
    metadata: str | None = None
    beam: Beam = Field(default_factory=Beam)
    kubeflow: Kubeflow = Field(default_factory=Kubeflow)

    @property
    def local_folder(self) -> Path:
        """Where a local run keeps its SQLite file, its lock and its log."""
        folder = self.metadata or self.root
        if "://" in folder:
            raise InputError(f"a local run on {self.root} needs metadata: to name a local folder")
        return Path(folder)

    @model_validator(mode="after")
    def _check_paths(self) -> "Config":
        if set(self.data.paths) not in ({"path"}, {"train", "eval"}):
            raise InputError("data needs either path, or both train and eval")
        if self.data.train and self.data.model_fields_set & {"split", "eval_fraction"}:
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
    layers = [
        _anchored(source, Path.cwd()) if isinstance(source, Mapping) else _read(Path(source))
        for source in sources
    ]
    merged: dict[str, Any] = {}
    for layer in *layers, *map(_override, overrides):
        merged = _merge(merged, layer)
    named = [str(source) for source in sources if not isinstance(source, Mapping)]
    home = Path(named[0]).absolute().parent if named else Path.cwd()
    merged.setdefault(
        "root", os.path.normpath(home / "runs" / str(merged.get("name", "densepack")))
    )
    return validated(Config, merged, f"{' + '.join(named)}: " if named else "")


def validated(kind: type[_S], given: dict[str, Any], prefix: str) -> _S:
    """Returns the settings, or raises a line for each fault in them, after the prefix."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(_explain(error, prefix)) from None


def _explain(error: ValidationError, prefix: str) -> str:
    faults: dict[str, list[str]] = {}
    for fault in error.errors():
        # Pydantic adds the names of a union's members to the location.
        keys = [str(key) for key in fault["loc"] if not set(str(key)) & set("[-")]
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "model_type":
            message = "should be a section of key: value lines"
        if fault["type"] not in ("value_error", "missing"):
            message += f" (got {str(fault['input'])[:60]!r})"
        faults.setdefault(".".join(keys), []).append(message)
    return "\n".join(
        f"{prefix}{key}{': ' if key else ''}{', or '.join(messages)}"
        for key, messages in faults.items()
    )


def _parse(text: str | Path, where: str) -> Any:
    """Every scalar stays text, so that a column called `no` or `007` keeps its name."""
    try:
        return YAML(typ="base", pure=True).load(text)
    except OSError as error:
        raise InputError(f"cannot read {where}: {error.strerror}") from None
    except YAMLError as error:
        raise InputError(
            f"{where} is not valid YAML: {' '.join(str(error).split())[:300]}"
        ) from None


def _read(path: Path) -> dict[str, Any]:
    layer = _parse(path, str(path)) or {}
    if not isinstance(layer, dict):
        raise InputError(f"{path} is not a config; `densepack init DATA` writes one")
    return _anchored(layer, path.absolute().parent)


def _override(setting: str) -> dict[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: write it as KEY=VALUE, such as model.epochs=5")
    value: Any = _parse(text, f"--set {setting}") if text.startswith(("[", "{", '"', "'")) else text
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return _anchored(value, Path.cwd())


def _anchored(layer: Mapping[str, Any], folder: Path, section: str = "") -> dict[str, Any]:
    """Returns the layer with its paths made absolute."""
    result = dict(layer)
    for key, value in layer.items():
        name = f"{section}{key}"
        if name in ("data", "model") and isinstance(value, Mapping):
            result[key] = _anchored(value, folder, f"{name}.")
        elif name in _PATH_KEYS and isinstance(value, str | os.PathLike) and value not in _UNSET:
            if "://" in str(value):
                result[key] = str(value).rstrip("/")
            elif key != "warm_start" or str(value).lower() not in _NOT_PATHS:
                result[key] = os.path.normpath(folder / os.path.expanduser(value))
    return result


def _merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(value, Mapping):
            merged[key] = _merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        elif value is None or value in _UNSET:
            merged.pop(key, None)
        else:
            merged[key] = value
    return merged
