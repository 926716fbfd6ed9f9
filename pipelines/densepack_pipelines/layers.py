"""The layers of a config: YAML files, mappings and `--set` values, each laid over the last."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from densepack.core.errors import InputError
from densepack.settings.model import is_on_the_hub

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000  # With every alias written out.
MAX_DEPTH = 20

_PATH_KEYS = (
    "root",
    "metadata",
    "data.path",
    "data.train",
    "data.eval",
    "data.labels.path",
    "data.series.events.path",
    "model.warm_start",
    "model.pretrained",
    "kubeflow.token_file",
    "kubeflow.ca_file",
)
_NOT_PATHS = ("served", "true", "false")  # These are for model.warm_start.
_UNSET = ("", "~", "null")

Layer = dict[str, Any]


def of_file(path: Path) -> Layer:
    """Reads a YAML file. Its relative paths start at its own folder."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    layer = _parse(content, str(path)) or {} if len(content) <= MAX_BYTES else None
    if not isinstance(layer, dict):
        raise InputError(
            f"{path} is not a config, which is YAML of at most {MAX_BYTES:,} bytes; "
            "`densepack init DATA` writes one"
        )
    return _anchored(layer, path.absolute().parent)


def of_mapping(mapping: Mapping[str, Any]) -> Layer:
    """Takes the sections of a config. Relative paths start at the working folder."""
    _check_size(mapping, "the config")
    return _anchored(mapping, Path.cwd())


def of_setting(setting: str) -> Layer:
    """Reads `section.key=value`."""
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: write it as KEY=VALUE, such as model.epochs=5")
    value: Any = _parse(text, f"--set {key}") if text.startswith(("[", "{", '"', "'")) else text
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return of_mapping(value)


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> Layer:
    """Returns the base with the overlay's keys, at every depth. A null one is unset."""
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(value, Mapping):
            merged[key] = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        elif value is None or (isinstance(value, str) and value in _UNSET):
            merged.pop(key, None)
        else:
            merged[key] = value
    return merged


def _parse(text: str | bytes, where: str) -> Any:
    """Every scalar stays text, so that a column called `no` or `007` keeps its name."""
    try:
        parsed = YAML(typ="base", pure=True).load(text)
    except (YAMLError, RecursionError, TypeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{where} is not valid YAML: {cause}") from None
    _check_size(parsed, where)
    return parsed


def _check_size(layer: Any, where: str) -> None:
    """A few lines of aliases can stand for billions of values, so they are counted first."""
    pending, values = [(layer, 0)], 0
    while pending:
        value, depth = pending.pop()
        children = value.values() if isinstance(value, Mapping) else value
        if isinstance(value, Mapping | list | tuple):
            values += len(children)
            pending += [(child, depth + 1) for child in children]
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"{where} holds more than {MAX_VALUES:,} values or {MAX_DEPTH} levels once its "
                "aliases are written out, which is the limit"
            )


def _anchored(layer: Mapping[str, Any], folder: Path, section: str = "") -> Layer:
    """Returns the layer with its paths made absolute."""
    result = dict(layer)
    for key, value in layer.items():
        name = f"{section}{key}"
        if isinstance(value, Mapping):
            result[key] = _anchored(value, folder, f"{name}.")
        elif name in _PATH_KEYS and isinstance(value, str | os.PathLike) and value not in _UNSET:
            if "://" in str(value):
                result[key] = str(value).rstrip("/")
            elif _is_a_path(key, str(value), folder):
                result[key] = os.path.normpath(folder / os.path.expanduser(value))
    return result


def _is_a_path(key: str, value: str, folder: Path) -> bool:
    if key == "pretrained":
        return not is_on_the_hub(value) or (folder / value).is_dir()
    return key != "warm_start" or value.lower() not in _NOT_PATHS
