"""Hashes of what a model is made from."""

import json

from densepack.artifacts import versions
from densepack.core import fingerprints
from densepack.job.requested import Settings


def own_code(settings: Settings) -> str:
    """Returns a hash of the user's code and of a warm start's model, which TFX cannot see."""
    model = settings.model
    code = fingerprints.own_code(model.custom_code)
    start = model.warm_start not in (None, "served") and versions.resolve(str(model.warm_start))
    return fingerprints.digest(code, start.digest() if start else "")


def of(settings: Settings, data: str) -> str:
    """Returns a hash of all that training takes, given the fingerprint of the data."""
    config = json.dumps(settings.custom_config("pack", "model"), sort_keys=True)
    return fingerprints.digest(data, config, own_code(settings))
