"""`weights.npz`: a network's weights, which an export keeps for a later warm start."""

import io

import numpy as np

from densepack.core import files

_PATH = "assets.extra/weights.npz"


def write(weights: list[np.ndarray], model: str) -> None:
    """Stores the weights in a model's folder."""
    buffer = io.BytesIO()
    np.savez(buffer, *weights)
    files.write(files.join(model, _PATH), buffer.getvalue())


def read(model: str) -> list[np.ndarray]:
    """Returns the weights in a model's folder, in the order in which they were stored."""
    with np.load(io.BytesIO(files.read(files.join(model, _PATH)))) as stored:
        return list(stored.values())
