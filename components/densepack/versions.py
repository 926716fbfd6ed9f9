"""The pushed models under `<root>/serving`, and what each keeps beside its graph."""

import posixpath

from densepack import files
from densepack.errors import InputError

GRAPH = "saved_model.pb"
TFLITE = "model.tflite"
WEIGHTS = "assets.extra/weights.npz"  # for a warm start
CENSUS = "assets.extra/census.json"
STATISTICS = "assets.extra/statistics-{split}.pb"
ORIGIN = "assets.extra/origin.txt"  # what was pushed, to know it again


def latest(root: str) -> str | None:
    """Returns the folder of the served model: the complete version with the highest number."""
    folders = map(posixpath.dirname, files.under(files.join(root, "serving"), f"*/{GRAPH}"))
    numbered = {int(name): f for f in folders if (name := posixpath.basename(f)).isdecimal()}
    return numbered[max(numbered)] if numbered else None


def is_model(folder: str) -> bool:
    """Whether a folder holds an exported model."""
    return files.exists(files.join(folder, GRAPH))


def resolve(path: str) -> str:
    """Returns the model meant by a root, its `serving` folder or one version's folder."""
    found = path if is_model(path) else latest(path)
    if not found and posixpath.basename(path.rstrip("/")) == "serving":
        found = latest(posixpath.dirname(path.rstrip("/")))
    if not found:
        raise InputError(f"no pushed model at {path}; give a run's root, or a version's folder")
    return found


def digest(model: str) -> str:
    """Returns a hash of everything in a model's folder."""
    return files.digest(files.under(model, "**"))


def origin(version: str) -> str | None:
    """Returns what tells a version from any other; None unless densepack's Pusher made it."""
    path = files.join(version, ORIGIN)
    return files.read(path).decode() if files.exists(path) else None
