"""Weights saved with an export, and taken up again by a later run."""

import io

import numpy as np
import tf_keras as keras

from densepack import files, versions
from densepack.errors import InputError
from densepack.layout import Layout


def save(model: keras.Model, folder: str) -> None:
    """Stores the weights in an export."""
    buffer = io.BytesIO()
    np.savez(buffer, *model.get_weights())
    files.write(files.join(folder, versions.WEIGHTS), buffer.getvalue())


def restore(model: keras.Model, layout: Layout, folder: str) -> None:
    """Gives the model an export's weights, or refuses with the difference between the two."""
    with np.load(io.BytesIO(files.read(files.join(folder, versions.WEIGHTS)))) as stored:
        weights = list(stored.values())
    old = Layout.read(folder)
    before, now = _meaning(old, weights), _meaning(layout, model.get_weights())
    changes = [
        f"{key} was {before[key]} and is {now[key]}" for key in now if now[key] != before[key]
    ]
    if difference := layout.mismatch(old) or next(iter(changes), None):
        raise InputError(
            f"cannot warm start from that model: {difference}; undo the change, "
            "or unset model.warm_start"
        )
    model.set_weights(weights)


def _meaning(layout: Layout, weights: list[np.ndarray]) -> dict[str, object]:
    """All beside the columns that decides what a weight means."""
    packing = {f"pack.{key}": getattr(layout.pack, key) for key in ("fill", "scale", "per", "mask")}
    return packing | {
        "pack.shape": list(layout.shape),
        "the list of classes": list(layout.trained_label.classes),
        "the architecture (its weights' shapes)": [list(array.shape) for array in weights],
    }
