"""Hashes of what a model is made from."""

import json
from typing import Any

from densepack.artifacts import versions
from densepack.core import fingerprints
from densepack.job.requested import Settings

_FORMAT_KEYS = ("sheet", "where", "billing_project")
# Keys that stored hashes lack, with their defaults. While they have those, they are left out.
_ADDED_LATER: list[tuple[str, object]] = [
    *((f"data.{part}{key}", None) for part in ("", "labels.") for key in _FORMAT_KEYS),
    ("data.split.until", None),
    *((f"data.series.{key}", None) for key in ("aggregate", "absent", "holidays", "events")),
    ("data.series.corrections", None),
    ("data.series.stamp", "start"),
    *((f"data.series.{key}", []) for key in ("known", "static", "totals", "differences")),
    ("data.series.categories", {}),
    ("data.units", {}),
    ("data.flags", ""),
    ("data.not_missing", []),
    ("model.bounds", None),
    ("model.pretrained", None),
    ("model.refit", False),
]


def own_code(settings: Settings) -> str:
    """Returns a hash of the user's code and of a warm start's model, which TFX cannot see."""
    model = settings.model
    code = fingerprints.own_code(model.custom_code)
    start = model.warm_start not in (None, "served") and versions.resolve(str(model.warm_start))
    return fingerprints.digest(code, start.digest() if start else "")


def of(settings: Settings, data: str) -> str:
    """Returns a hash of all that training takes, given the fingerprint of the data."""
    sections = settings.custom_config("pack", "model")
    sections["model"]["loss"] = settings.model.loss
    config = json.dumps(_as_first_hashed(sections), sort_keys=True)
    return fingerprints.digest(data, config, own_code(settings))


def _as_first_hashed(section: Any, path: str = "") -> Any:
    if not isinstance(section, dict):
        return section
    kept = ((k, v) for k, v in section.items() if (path + k, v) not in _ADDED_LATER)
    return {key: _as_first_hashed(value, f"{path}{key}.") for key, value in kept}
