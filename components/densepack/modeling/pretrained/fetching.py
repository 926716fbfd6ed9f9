"""Finds a pretrained model's files: in a folder, in a bucket, or on the Hugging Face Hub."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from densepack.core import files
from densepack.core.errors import InputError
from densepack.settings.model import is_on_the_hub

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_FAMILY = "Chronos2Model"


class Checkpoint(NamedTuple):
    """A model's files, on the local disk."""

    folder: str
    revision: str  # The Hub's commit, or else a hash of the weights.
    config: dict[str, Any]

    def weights(self) -> dict[str, np.ndarray]:
        """Reads them all."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        try:
            return load_file(os.path.join(self.folder, _WEIGHTS))
        except SafetensorError as error:
            raise InputError(f"model.pretrained: {_WEIGHTS} is damaged ({error})") from None


@contextmanager
def fetched(source: str) -> Iterator[Checkpoint]:
    """Downloads a model that the Hub's cache lacks. Only a config that names one gets here."""
    if not (find_spec("safetensors") and find_spec("huggingface_hub")):
        raise InputError("model.pretrained needs an extra; install densepack[pretrained]")
    folder = _downloaded(source) if is_on_the_hub(source) else source
    if absent := [n for n in (_CONFIG, _WEIGHTS) if not files.exists(files.join(folder, n))]:
        raise InputError(f"model.pretrained: {source} has no {absent[0]}")
    config = _config(source, files.read(files.join(folder, _CONFIG)))
    with tempfile.TemporaryDirectory() as local:
        if files.is_url(folder):
            files.copy(files.join(folder, _WEIGHTS), files.join(folder := local, _WEIGHTS))
        weights = files.join(folder, _WEIGHTS)
        revision = os.path.basename(folder) if is_on_the_hub(source) else files.digest([weights])
        yield Checkpoint(folder, revision, config)


def _config(source: str, content: bytes) -> dict[str, Any]:
    try:
        config = json.loads(content)
        if config["architectures"] == [_FAMILY]:
            return config
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"model.pretrained: {source} is no Chronos-2 model, such as amazon/chronos-2")


def _downloaded(name: str) -> str:
    import huggingface_hub

    try:
        return huggingface_hub.snapshot_download(name, allow_patterns=[_CONFIG, _WEIGHTS])
    except (OSError, ValueError) as error:
        raise InputError(
            f"model.pretrained: {name} is no folder, is not cached and cannot be downloaded "
            f"({str(error).splitlines()[0][:120]}). Without a network, put its {_CONFIG} and "
            f"{_WEIGHTS} in a folder, and give that folder as model.pretrained"
        ) from None
